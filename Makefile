# A front for CMake; docs/architecture.md describes the targets. Every STOWAGE_ variable is passed on, as
# in `make test STOWAGE_WERROR=ON`.
BUILD ?= build
PREFIX ?= /usr/local
SETTINGS = $(foreach name,$(filter STOWAGE_%,$(.VARIABLES)),'-D$(name)=$($(name))')

.PHONY: all demo test bench install single package clean
.NOTPARALLEL:

all:
	@scripts/need build
	@scripts/build '$(BUILD)' -DSTOWAGE_TESTS=OFF $(SETTINGS)

demo: all
	@scripts/need driver
	@'$(BUILD)/stowage' demo --image '$(BUILD)/demo.png'

test:
	@scripts/need build driver test
	@scripts/build '$(BUILD)' -DSTOWAGE_TESTS=ON $(SETTINGS)
	@scripts/test '$(BUILD)'

bench:
	@scripts/need build driver bench
	@header=$$(scripts/vma-header) && scripts/build '$(BUILD)' -DSTOWAGE_TESTS=OFF $(SETTINGS) \
	    -DSTOWAGE_BENCH=ON "-DSTOWAGE_VMA_HEADER=$$header"
	@'$(BUILD)/stowage_bench' $(SECTIONS) traces $(wildcard ../shared/traces ../shared/lifetimes)

# CMake reads DESTDIR from the environment. Not every shell expands the ~ in PREFIX=~/stowage.
install: all
	@cmake --install '$(BUILD)' --prefix '$(PREFIX:~/%=$(HOME)/%)'

single:
	@scripts/need single
	@scripts/single '$(BUILD)/single'

package: all
	@scripts/need package
	@cd '$(BUILD)' && cpack -D CMAKE_SUPPRESS_DEVELOPER_WARNINGS=ON

clean:
	rm -rf '$(BUILD)'
