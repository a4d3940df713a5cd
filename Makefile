# `make` builds the programs; `make test` and `make demo` also install what they need.
# VARIANT=asan|tsan|cov|fuzz builds under build/$(VARIANT). WERROR=1 makes warnings errors.

VARIANT ?=
BUILD ?= build$(if $(VARIANT),/$(VARIANT))
VERSION := 0.1.0
.DEFAULT_GOAL := all

PACKAGES := libevent libcurl libcrypto jansson yaml-0.1 expat libxxhash libzstd zlib snappy \
            libsystemd

# Distributions without libllhttp get its C sources from Debian's node-llhttp.
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null && echo yes),yes)
PACKAGES += libllhttp
else
LLHTTP_DIR := build/llhttp/usr/share
LLHTTP_HEADER := $(LLHTTP_DIR)/include/llhttp/llhttp.h
LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)
LLHTTP_FLAGS := -isystem $(dir $(LLHTTP_HEADER)) -DLLHTTP_STRICT_MODE=1
endif

# Inlining across files is worth 1-2% on a hit. Only the daemon's link spends time on it.
LTO := $(if $(VARIANT)$(findstring clang,$(shell $(CC) --version)),,-flto=auto -ffat-lto-objects)

# With SSE4.2, which every x86 server has, llhttp reads header values sixteen bytes at a time.
PROCESSOR := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-march=x86-64-v2)

# GCC clears small records with `rep stos`, which takes longer to start than memset does to finish.
PROCESSOR += $(if $(and $(PROCESSOR),$(LTO)),-mstringop-strategy=libcall)

FLAGS_ := -O3 -D_FORTIFY_SOURCE=2 -fno-plt
FLAGS_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS_tsan := -O1 -fsanitize=thread
FLAGS_cov := -O0 --coverage -fprofile-update=atomic
FLAGS_fuzz := -O1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            -Wformat=2 $(if $(WERROR),-Werror)
CODEGEN := -std=gnu11 -g -pthread -fPIE -fstack-protector-strong -fstack-clash-protection \
           $(PROCESSOR) $(if $(VARIANT),-fno-omit-frame-pointer) $(FLAGS_$(VARIANT))
# OpenSSL's 1.1 hash calls neither allocate nor look an algorithm up, which a hit cannot afford.
INCLUDES = -Isrc -D_GNU_SOURCE -DOPENSSL_API_COMPAT=10101 $(LLHTTP_FLAGS) \
           $(eval PACKAGE_FLAGS ?= $(shell pkg-config --cflags $(PACKAGES)))$(PACKAGE_FLAGS)
COMPILE = $(CC) $(CODEGEN) $(LTO) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK_LTO := -fno-lto
LINK = $(CC) $(CODEGEN) $(LINK_LTO) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lm

SOURCES := $(wildcard src/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(LLHTTP_OBJECTS)
LIBRARY := $(BUILD)/liblakecached.a
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

.PHONY: all unit clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/lakecached

$(BUILD)/lakecached: private LINK_LTO := $(LTO)
$(BUILD)/lakecached: $(BUILD)/obj/src/main.o $(LIBRARY)
	@echo "  LD $@"
	@$(LINK) -o $@ $^ $(LIBS)

# It embeds files with assembly, whose symbols link-time optimization cannot see.
$(BUILD)/obj/src/admin/page.o: LTO :=

$(LIBRARY): $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c | $(LLHTTP_HEADER)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) -c -o $@ $<

ifdef LLHTTP_DIR
$(LLHTTP_HEADER):
	mkdir -p build/llhttp
	cd build/llhttp && apt-get -o APT::Sandbox::User=root download node-llhttp
	dpkg-deb -x build/llhttp/node-llhttp_*.deb build/llhttp

$(BUILD)/obj/llhttp/%.o: src/http/llhttp_prelude.h | $(LLHTTP_HEADER)
	@mkdir -p $(@D)
	@echo "  CC llhttp/$*.c"
	@$(CC) $(CODEGEN) $(LTO) $(LLHTTP_FLAGS) $(CFLAGS) -include $< -c -o $@ \
	    $(LLHTTP_DIR)/llhttp/$*.c
endif

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $(filter %.o,$^) $(LIBRARY) $(LIBS) $(shell pkg-config --libs check)

unit: $(UNIT_TESTS)
	@set -e; for test in $(UNIT_TESTS); do $$test; done

clean:
	rm -rf build

include $(wildcard src/*/*.mk conf/*.mk tests/*.mk tests/*/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
