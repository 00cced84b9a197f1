# The core as a Meson subproject: dependency('stowage'). Everything else is built with CMake.
project('stowage', 'c', version: '0.2.0', license: 'MIT', meson_version: '>=1.1',
        default_options: ['c_std=c11'])
compiler = meson.get_compiler('c')
fs = import('fs')

# The sources are listed once, for CMake: in src/ and in each module that it adds.
folders = ['src']
foreach line : fs.read('src/CMakeLists.txt').split('\n')
  if line.startswith('add_subdirectory(')
    folders += 'src' / line.split('(')[1].split(')')[0]
  endif
endforeach
sources = []
foreach folder : folders
  foreach word : fs.read(folder / 'CMakeLists.txt').replace(')', ' ').split()
    if word.endswith('.c')
      sources += folder / word
    endif
  endforeach
endforeach

# Of these two only the headers are used.
vulkan = dependency('vulkan').partial_dependency(compile_args: true, includes: true)
xxhash = dependency('libxxhash', version: '>=0.8').partial_dependency(compile_args: true, includes: true)
threads = dependency('threads')

arguments = []
if host_machine.system() in ['linux', 'android']
  arguments += '-D_GNU_SOURCE'
elif compiler.get_argument_syntax() == 'msvc'
  arguments += '-D_CRT_SECURE_NO_WARNINGS'
endif
if compiler.get_id() == 'msvc'
  arguments += '/experimental:c11atomics'
endif

stowage = static_library('stowage', sources, c_args: arguments,
                         include_directories: ['include', 'src'],
                         dependencies: [vulkan, xxhash, threads], gnu_symbol_visibility: 'hidden')
stowage_dep = declare_dependency(link_with: stowage, include_directories: 'include',
                                 dependencies: [vulkan, threads])
meson.override_dependency('stowage', stowage_dep)
