/* The way into every call, where tests interfere and violations are noted. */
#include "device.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>

void stw_sim_lock(stow_sim *sim, const char *doing)
{
    stw_mutex_lock(&sim->mutex);
    sim->doing = doing;
}

void stw_sim_unlock(stow_sim *sim)
{
    stw_mutex_unlock(&sim->mutex);
}

VkResult stw_sim_leave(stow_sim *sim, VkResult result)
{
    stw_sim_unlock(sim);
    return result;
}

static VkResult count_down(sim_fault *fault)
{
    if (!fault->countdown || --fault->countdown)
        return VK_SUCCESS;
    fault->countdown = fault->persistent;
    return fault->result;
}

void stw_sim_monopolise(stow_sim *sim, sim_object *object)
{
    SIM_REQUIRE(sim, !object->callers, CONCURRENT_USE, "another thread is using %s",
                SIM_LABEL(object));
    object->callers++;
}

static VkResult injected_failure(stow_sim *sim, sim_function function)
{
    if (!stw_sim_function_can_fail(function))
        return VK_SUCCESS;
    const VkResult named = count_down(&sim->functions[function].fault);
    const VkResult any = count_down(&sim->functions[SIM_FUNCTION_COUNT].fault);
    const VkResult result = named ? named : any;
    sim->faults_fired += result != VK_SUCCESS;
    if (result == VK_ERROR_DEVICE_LOST)
        stw_sim_lose(sim);
    return result;
}

VkResult stw_sim_enter(stow_sim *sim, sim_function function, VkObjectType type, uint64_t id)
{
    const char *name = stw_sim_function_name(function);
    stw_sim_lock(sim, name);
    sim->functions[function].calls++;
    sim->functions[SIM_FUNCTION_COUNT].calls++;

    sim_object *alone = id ? stw_sim_peek(sim, type, id) : NULL;
    /* Using a command buffer uses its pool. */
    if (alone && type == VK_OBJECT_TYPE_COMMAND_BUFFER)
        alone = alone->base;
    if (alone)
        stw_sim_monopolise(sim, stw_sim_retain(alone));

    /* Even with nothing to run, the gap is where a racing thread gets caught. */
    const stow_sim_hooks hooks = sim->hooks;
    const uint64_t delay =
        sim->functions[function].delay + sim->functions[SIM_FUNCTION_COUNT].delay;
    if (alone || delay || hooks.before_call) {
        stw_sim_unlock(sim);
        if (hooks.before_call)
            hooks.before_call(hooks.user, name);
        if (delay)
            stw_sleep_ns(delay);
        stw_sim_lock(sim, name);
    }
    if (alone)
        alone->callers--;
    stw_sim_drop(sim, alone);
    return injected_failure(sim, function);
}

void stw_sim_report(stow_sim *sim, stow_sim_rule rule, const char *format, ...)
{
    char message[SIM_MESSAGE_SIZE];
    const int head =
        snprintf(message, sizeof message, "%s in %s: ", stow_sim_rule_name(rule), sim->doing);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + head, sizeof message - (size_t)head, format, arguments);
    va_end(arguments);
    sim_rule_state *states[] = {&sim->rules[rule], &sim->rules[STOW_SIM_RULE_ANY]};
    for (size_t at = 0; at < STW_COUNT_OF(states); at++)
        if (states[at]->count++ == 0)
            memcpy(states[at]->message, message, sizeof message);
    stw_report(&sim->host, STOW_LOG_ERROR, STOW_ERROR_INVALID_STATE, "%s", message);
}

void *stw_sim_chained(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type)
        link = link->pNext;
    return (void *)link;
}

stow_result stow_sim_set_heap(stow_sim *sim, uint32_t heap, const stow_sim_heap_state *state)
{
    if (heap >= sim->profile.memory.memoryHeapCount)
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "there is no heap %u; the device has %u", heap,
                        sim->profile.memory.memoryHeapCount);
    stw_sim_lock(sim, __func__);
    sim->heaps[heap] = state ? *state : (stow_sim_heap_state){0};
    stw_sim_unlock(sim);
    return STOW_OK;
}

/* A NULL name is any function. */
static stow_result find_function(stow_sim *sim, const char *name, sim_function *function)
{
    *function = name ? stw_sim_function_named(name) : SIM_FUNCTION_COUNT;
    if (name && *function == SIM_FUNCTION_COUNT)
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the simulated device has no function \"%s\"", name);
    return STOW_OK;
}

stow_result stow_sim_fail(stow_sim *sim, const stow_sim_fault *fault)
{
    sim_function function;
    if (find_function(sim, fault ? fault->function : NULL, &function) != STOW_OK)
        return STOW_ERROR_INVALID_ARGUMENT;
    if (function != SIM_FUNCTION_COUNT && !stw_sim_function_can_fail(function))
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT, "%s cannot fail",
                        stw_sim_function_name(function));
    stw_sim_lock(sim, __func__);
    if (fault)
        sim->functions[function].fault =
            (sim_fault){.countdown = stw_max(fault->nth, 1),
                        .result = fault->result ? fault->result : VK_ERROR_OUT_OF_DEVICE_MEMORY,
                        .persistent = fault->persistent};
    else
        for (int at = 0; at <= SIM_FUNCTION_COUNT; at++)
            sim->functions[at].fault.countdown = 0;
    stw_sim_unlock(sim);
    return STOW_OK;
}

stow_result stow_sim_delay(stow_sim *sim, const char *function, uint64_t nanoseconds)
{
    sim_function index;
    if (find_function(sim, function, &index) != STOW_OK)
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_sim_lock(sim, __func__);
    sim->functions[index].delay = nanoseconds;
    stw_sim_unlock(sim);
    return STOW_OK;
}

void stow_sim_lose_device(stow_sim *sim)
{
    stw_sim_lock(sim, __func__);
    stw_sim_lose(sim);
    stw_sim_unlock(sim);
}

void stow_sim_set_hooks(stow_sim *sim, const stow_sim_hooks *hooks)
{
    stw_sim_lock(sim, __func__);
    sim->hooks = hooks ? *hooks : (stow_sim_hooks){0};
    stw_sim_unlock(sim);
}
