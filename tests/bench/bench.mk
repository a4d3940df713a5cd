# `make bench` runs every section and rewrites the figures of docs/performance.md.
# `make bench BENCH='hits --brief'` runs some and only prints them; BENCH=--help lists them.
BENCH ?= --publish

.PHONY: bench bench-programs

bench:
	@tests/tools/install build test tuned bench
	@tests/interop/install engines
	@$(MAKE) $(AGAIN) all bench-programs $(TUNED)
	@LAKECACHED_BUILD=$(BUILD) LAKECACHED_DAEMON=$(TUNED) PYTHONPATH=tests $(PYTHON) -m bench $(BENCH)

bench-programs: $(addprefix $(BUILD)/bench/,origin load floor reno.so)

$(BUILD)/bench/origin: $(BUILD)/obj/tests/bench/origin_answers.o
$(BUILD)/bench/%: ALSO := libssl
$(BUILD)/bench/floor: ALSO := liburing
$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $(filter %.o,$^) $(LIBRARY) $(LIBS) $(shell pkg-config --libs $(ALSO))

$(BUILD)/bench/reno.so: tests/bench/reno.c tests/bench/loopback.h
	@mkdir -p $(@D)
	@$(CC) $(WARNINGS) -O2 -fPIC -shared -o $@ $<
