# The platforms that .ci/run cannot reach from Linux: Microsoft's compiler, macOS and Android.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # The tests of .ci/steps/platform, which need no driver.
  SUITES: support;base;range;memory;timeline;transfer;resource;frame;pipeline;texture_files
  TESTS: >-
    base.clock base.containers base.portable_file range.tlsf memory.mapping memory.misuse
    memory.thread timeline.kinds transfer.calls resource.image frame.failure pipeline.portable
    frame.loop texture_files.dds texture_files.ktx2 texture_files.picture texture_files.texture

defaults:
  run:
    shell: bash

jobs:
  msvc:
    runs-on: windows-2022
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: x64, triplet: x64-windows-static-md }
          - { platform: Win32, triplet: x86-windows-static-md }
    env:
      PLATFORM: ${{ matrix.platform }}
      TRIPLET: ${{ matrix.triplet }}
    steps:
      - uses: actions/checkout@v4
      - name: Install packages
        run: |
          vcpkg install --triplet "$TRIPLET" vulkan-headers vulkan-memory-allocator xxhash zstd zlib stb cmocka
          vcpkg install --triplet x64-windows pkgconf 'glslang[tools]'
      - name: Build
        run: |
          installed=$(cygpath -m "$VCPKG_INSTALLATION_ROOT")/installed
          read -ra tests <<<"$TESTS"
          targets=("${tests[@]/%/_test}")
          cmake -S . -B build -A "$PLATFORM" -DSTOWAGE_WERROR=ON -DSTOWAGE_TOOLS=OFF \
            -DSTOWAGE_TEXTURE_FILES=ON -DSTOWAGE_SIM_JSON=OFF -DSTOWAGE_TESTS=ON \
            "-DSTOWAGE_TEST_SUITES=$SUITES" "-DCMAKE_PREFIX_PATH=$installed/$TRIPLET" \
            "-DSTOWAGE_VMA_HEADER=$(find "$installed/$TRIPLET/include" -name vk_mem_alloc.h)" \
            "-DPKG_CONFIG_EXECUTABLE=$installed/x64-windows/tools/pkgconf/pkgconf.exe" \
            "-DSTOWAGE_GLSLANG=$installed/x64-windows/tools/glslang/glslang.exe"
          cmake --build build --config RelWithDebInfo --parallel \
            --target stowage_shared stowage_vma stowage_vma_shared "${targets[@]/./_}"
      - name: Test
        run: ctest --test-dir build -C RelWithDebInfo --output-on-failure --no-tests=error -R "^(${TESTS// /|})$"
      - name: Compile the two files
        run: |
          include=$(cygpath -m "$VCPKG_INSTALLATION_ROOT")/installed/$TRIPLET/include
          scripts/single single "$include/xxhash.h"
          cat >single/CMakeLists.txt <<END
          cmake_minimum_required(VERSION 3.21)
          project(single C)
          add_library(single STATIC stowage.c)
          target_include_directories(single PRIVATE "$include")
          target_compile_options(single PRIVATE /std:c11 /experimental:c11atomics)
          END
          cmake -S single -B single/build -A "$PLATFORM"
          cmake --build single/build

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - name: Install packages
        run: |
          brew install cmocka glslang molten-vk ninja pkgconf vulkan-headers vulkan-loader xxhash zstd
          "$VCPKG_INSTALLATION_ROOT/vcpkg" install --x-install-root=packages stb vulkan-memory-allocator
      - name: Build
        run: |
          read -ra tests <<<"$TESTS pipeline.cache_file"
          targets=("${tests[@]/%/_test}")
          cmake -S . -B build -G Ninja -DSTOWAGE_WERROR=ON -DSTOWAGE_TOOLS=OFF \
            -DSTOWAGE_TEXTURE_FILES=ON -DSTOWAGE_SIM_JSON=OFF -DSTOWAGE_TESTS=ON \
            "-DSTOWAGE_TEST_SUITES=$SUITES" "-DCMAKE_PREFIX_PATH=$(brew --prefix);$PWD/packages/arm64-osx" \
            "-DSTOWAGE_VMA_HEADER=$(find "$PWD/packages/arm64-osx/include" -name vk_mem_alloc.h)"
          cmake --build build --target stowage_shared stowage_vma stowage_vma_shared "${targets[@]/./_}"
      - name: Test on the simulated device
        run: ctest --test-dir build --output-on-failure --no-tests=error -R "^(${TESTS// /|}|pipeline.cache_file)$"
      - name: Send bytes through MoltenVK and back
        run: |
          prefix=$(brew --prefix)
          scripts/single build/single "$prefix/include/xxhash.h"
          cc -Wall -Wextra -Werror -Iinclude "-I$prefix/include" build/single/stowage.c \
            tests/consumers/app/{main,real_device}.c "-L$prefix/lib" -lvulkan -o build/consumer
          VK_DRIVER_FILES=$(find "$(brew --prefix molten-vk)/" -name MoltenVK_icd.json) build/consumer

  android:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - { abi: arm64-v8a, triplet: arm64-android }
          - { abi: armeabi-v7a, triplet: arm-neon-android }
    env:
      ABI: ${{ matrix.abi }}
      TRIPLET: ${{ matrix.triplet }}
    steps:
      - uses: actions/checkout@v4
      - name: Install packages
        run: vcpkg install --triplet "$TRIPLET" vulkan-headers vulkan-memory-allocator xxhash zstd stb
      - name: Build and link
        run: |
          installed=$VCPKG_INSTALLATION_ROOT/installed/$TRIPLET
          cmake -S . -B build --toolchain "$ANDROID_NDK_HOME/build/cmake/android.toolchain.cmake" \
            "-DANDROID_ABI=$ABI" -DANDROID_PLATFORM=24 "-DCMAKE_FIND_ROOT_PATH=$installed" \
            "-DCMAKE_PREFIX_PATH=$installed" -DSTOWAGE_WERROR=ON -DSTOWAGE_TOOLS=OFF \
            -DSTOWAGE_TEXTURE_FILES=ON \
            "-DSTOWAGE_VMA_HEADER=$(find "$installed/include" -name vk_mem_alloc.h)"
          cmake --build build --parallel 4
