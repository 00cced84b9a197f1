/* vk_mem_alloc.h includes this at the start of its implementation, in targets that link the drop-in.
 * A program that compiled that implementation would run VMA, with no sign of it. */
#error "Stowage's drop-in replaces VMA's implementation: remove the line #define VMA_IMPLEMENTATION"
