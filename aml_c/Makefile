# make                                  libaml.a, libaml.so and a static aml-run, in build/
# make CC=aarch64-linux-gnu-gcc         the same for another architecture
# make install PREFIX=/usr/local        also takes DESTDIR and LIBDIR
# make check                            the C tests, on a fake PMU and under the sanitizers

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILD ?= build
CFLAGS ?= -O2
# Set this to nothing where the C library has no static form.
STATIC ?= -static
SANITIZE ?= -fsanitize=address,undefined -fno-sanitize-recover=all

VERSION := $(shell sed -n 's/.*AML_VERSION "\(.*\)"/\1/p' include/aml.h)
SONAME := libaml.so.0
FLAGS := -std=c11 -Wall -Wextra -Iinclude -Isrc -fPIC -ffunction-sections -fdata-sections
HEADERS := $(wildcard */*.h)
LIBRARY := $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/*.c))
LAUNCHER := $(patsubst %.c,$(BUILD)/%.o,$(wildcard launcher/*.c))

all: $(BUILD)/libaml.a $(BUILD)/libaml.so $(BUILD)/aml-run

# Rewritten only when the compiler or its flags change, so that architectures never mix.
$(BUILD)/flags: FORCE
	@mkdir -p $(BUILD)/src $(BUILD)/launcher
	@echo '$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(STATIC)' >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(BUILD)/%.o: %.c $(HEADERS) $(BUILD)/flags
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/libaml.a: $(LIBRARY)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libaml.so: $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -o $(BUILD)/$(SONAME) $^
	ln -sf $(SONAME) $@

$(BUILD)/aml-run: $(LAUNCHER) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $(STATIC) -Wl,--gc-sections -o $@ $^

$(BUILD)/check: $(filter-out src/sys.c,$(wildcard src/*.c tests/*.c)) $(HEADERS) $(BUILD)/flags
	$(CC) $(FLAGS) -Werror -g -DAML_FAKE_PMU $(SANITIZE) -o $@ $(filter %.c,$^)

check: $(BUILD)/check
	cd $(BUILD) && ./check

install: all
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/include" "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 755 $(BUILD)/aml-run "$(DESTDIR)$(PREFIX)/bin"
	install -m 644 include/aml.h "$(DESTDIR)$(PREFIX)/include"
	install -m 644 $(BUILD)/libaml.a $(BUILD)/$(SONAME) "$(DESTDIR)$(LIBDIR)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libaml.so"
	{ printf 'prefix=%s\nlibdir=%s\nversion=%s\n' "$(PREFIX)" "$(LIBDIR)" $(VERSION); cat aml.pc.in; } \
		>"$(DESTDIR)$(LIBDIR)/pkgconfig/aml.pc"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -f bin/aml-run include/aml.h
	cd "$(DESTDIR)$(LIBDIR)" && rm -f libaml.a libaml.so $(SONAME) pkgconfig/aml.pc

clean:
	rm -rf $(BUILD)

.PHONY: all check install uninstall clean FORCE
