# With Stowage's checkout at subprojects/stowage.
project('consumer', 'c')
stowage = dependency('stowage', version: '>=0.2')
test('c', executable('c', 'main.c', 'real_device.c', dependencies: [stowage, dependency('vulkan')]))
