# `make install`, `make deb`, and the manual's generated parts (`make docs`).

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc

# `make install` takes the plain build and `make deb` the tuned one, unless DAEMON names another.
DAEMON :=
PROGRAMS := $(or $(DAEMON),$(BUILD)/lakecached) $(BUILD)/lakecached-broker
GENERATED := $(addprefix $(BUILD)/manual/,lakecached.1 lakecached.yaml.5 completion)
GENERATED_PAGES := docs/configuration.md docs/routing.md
EXAMPLES = $(shell cd conf && find * -type f ! -path 'package*' ! -name '*.mk' ! -name 'lakecached.env')
SHARE = $(DESTDIR)$(PREFIX)/share
UNITS = $(DESTDIR)$(PREFIX)/lib/systemd/system
ETC = $(DESTDIR)$(SYSCONFDIR)/lakecached

.PHONY: install deb docs check-docs test-package

$(BUILD)/manual/write: $(BUILD)/obj/conf/package/manual.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

$(GENERATED): $(BUILD)/manual/write
	@$< $(@F) > $@

docs: $(BUILD)/manual/write
	@set -e; for page in $(GENERATED_PAGES); do $< $$page > $<.md; cp $<.md $$page; done

check-docs: $(BUILD)/manual/write
	@for page in $(GENERATED_PAGES); do \
	    $< $$page | diff $$page - || { echo "$$page is out of date: run make docs"; exit 1; }; done

unit: check-docs

# A configuration that is already there is left alone.
install: $(PROGRAMS) $(GENERATED)
	install -D -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS)
	[ -e $(ETC)/lakecached.yaml ] || install -D -m 644 -t $(ETC) conf/lakecached.yaml
	[ -e $(ETC)/lakecached.env ] || install -D -m 600 -t $(ETC) conf/lakecached.env
	install -D -m 644 -t $(UNITS) systemd/*.service systemd/*.socket
	sed -i 's|/usr/bin/lakecached|$(PREFIX)/bin/lakecached|; s|/etc/lakecached|$(SYSCONFDIR)/lakecached|' \
	    $(UNITS)/lakecached*.service
	install -D -m 644 systemd/lakecached.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/lakecached.conf
	install -D -m 644 -t $(SHARE)/man/man1 $(BUILD)/manual/lakecached.1 conf/package/*.1
	install -D -m 644 -t $(SHARE)/man/man5 $(BUILD)/manual/lakecached.yaml.5
	install -D -m 644 $(BUILD)/manual/completion $(SHARE)/bash-completion/completions/lakecached
	set -e; for file in $(EXAMPLES); do install -D -m 644 conf/$$file $(SHARE)/lakecached/$$file; done
	set -e; for file in $(wildcard *.md docs/*.* docs/*/*.*); do \
	    install -D -m 644 $$file $(SHARE)/doc/lakecached/$$file; done
	$(if $(LLHTTP_DIR),install -m 644 $(LLHTTP_DIR)/doc/node-llhttp/copyright \
	    $(SHARE)/doc/lakecached/llhttp.copyright)

# dpkg's tools expect to be run beside a debian/ directory.
DEB := $(BUILD)/deb
DEB_TREE := $(DEB)/debian/tmp

deb:
	@tests/tools/install build deb $(if $(DAEMON),,tuned)
	rm -rf $(DEB)
	@$(MAKE) $(AGAIN) install DESTDIR=$(DEB_TREE) PREFIX=/usr SYSCONFDIR=/etc \
	    DAEMON=$(or $(DAEMON),$(TUNED))
	strip --remove-section=.comment $(DEB_TREE)/usr/bin/*
	gzip -9n $(DEB_TREE)/usr/share/man/*/*
	install -D -t $(DEB_TREE)/DEBIAN conf/package/postinst conf/package/prerm conf/package/postrm
	cp conf/package/control $(DEB)/debian/
	printf 'lakecached (%s) unstable; urgency=low\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
	    $(VERSION) "$$(sed -n 's/^Maintainer: //p' conf/package/control)" "$$(date -R)" \
	    > $(DEB)/debian/changelog
	gzip -9n < $(DEB)/debian/changelog > $(DEB_TREE)/usr/share/doc/lakecached/changelog.gz
	cd $(DEB_TREE) && find etc -type f -printf '/%p\n' > DEBIAN/conffiles && \
	    find usr -type f -exec md5sum {} + > DEBIAN/md5sums
	cd $(DEB) && dpkg-shlibdeps debian/tmp/usr/bin/* && dpkg-gencontrol
	dpkg-deb --root-owner-group --build $(DEB_TREE) $(BUILD)

test-package: deb
	@tests/tools/install test package
	$(PYTEST) tests/package
