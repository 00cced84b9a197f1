/* Linked into sanitized programs that open a driver, which is not instrumented itself. */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizers' names. */
#pragma GCC visibility push(default)
int dlclose(void *library);
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);
const char *__tsan_default_suppressions(void);
#pragma GCC visibility pop

/* Drivers keep memory in globals, which looks leaked once the loader unloads them. With lavapipe
 * left loaded it needs no suppression, so a Vulkan object that we leak is still found. */
int dlclose(void *library)
{
    (void)library;
    return 0;
}

/* These two lose a little memory of their own with each device. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libVkLayer_khronos_validation.so\nleak:libLLVM\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

/* Lavapipe's threads synchronise partly through atomics that ThreadSanitizer cannot see, so its
 * calls of memcpy and free can look like races. So can the end of the validation layer's queue
 * thread, and the layer takes its own locks in more than one order. This hides only reports with
 * one of those in a stack. Our locks' order, and races between the host and the GPU, are judged on
 * the simulated device. */
const char *__tsan_default_suppressions(void)
{
    return "race:libvulkan_lvp.so\nrace:libVkLayer_khronos_validation.so\n"
           "deadlock:libvulkan_lvp.so\ndeadlock:libVkLayer_khronos_validation.so\n";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
