# `make tuned` builds the daemon that `make deb` ships and `make bench` times. GCC builds it twice,
# and lays the second out by what the first did under the traffic of tests/bench/training.py.

TUNED := $(BUILD)/tuned/lakecached
tuning_pass = $(MAKE) $(AGAIN) BUILD=$(@D) CFLAGS='$(CFLAGS) $(1)' LDFLAGS='$(LDFLAGS) $(1)' $@

.PHONY: tuned

tuned:
	@tests/tools/install build tuned
	@$(MAKE) $(AGAIN) $(TUNED)

# Both passes use one directory, since GCC finds a static function's counts by its object's path.
# Code that the training does not reach is compiled as usual. Inlining brings false warnings.
$(TUNED): $(addprefix $(BUILD)/,lakecached bench/origin bench/load) tests/bench/training.py
	rm -rf $(@D)
	+@$(call tuning_pass,-fprofile-generate -fprofile-update=atomic)
	mv $@ $@-counting
	LAKECACHED_BUILD=$(BUILD) LAKECACHED_DAEMON=$@-counting PYTHONPATH=tests \
	    $(PYTHON) -m bench.training
	find $(@D) -name '*.o' -delete
	+@$(call tuning_pass,-fprofile-use -fprofile-partial-training -fprofile-correction -w)
