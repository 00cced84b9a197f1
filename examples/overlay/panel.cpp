#include "panel.h"

#include <cfloat>
#include <cstdio>
#include <imgui.h>

static double mib(uint64_t bytes)
{
    return static_cast<double>(bytes) / STOW_MIB(1);
}

static void draw_counters(const char *label, const stow_counters &counters)
{
    ImGui::Text(
        "%-10s %.1f MiB uploaded, %.1f moved, %.1f evicted; %llu driver calls, slowest %.2f ms",
        label, mib(counters.uploaded), mib(counters.moved), mib(counters.evicted),
        static_cast<unsigned long long>(counters.driver_calls),
        static_cast<double>(counters.slowest_driver_call_ns) / 1e6);
}

void MemoryPanel::draw(stow_context *context)
{
    stow_readout readout;
    stow_get_readout(context, &readout);
    ImGui::TextUnformatted(stow_readout_describe(&readout).text);

    const double used = mib(readout.main_budget.usage);
    const double budget = mib(readout.main_budget.budget);
    char label[64];
    std::snprintf(label, sizeof label, "%.0f of %.0f MiB budget", used, budget);
    ImGui::ProgressBar(budget > 0 ? static_cast<float>(used / budget) : 0, ImVec2(-1, 0), label);

    const int newest = static_cast<int>(readout.frames % HISTORY);
    held_mib[newest] = static_cast<float>(mib(readout.total.held));
    ImGui::PlotLines("held", held_mib, HISTORY, (newest + 1) % HISTORY, nullptr, 0, FLT_MAX,
                     ImVec2(0, 48));

    draw_counters("Last frame", readout.last_frame);
    draw_counters("In all", readout.since_creation);

    if (ImGui::Button("Save snapshot")) {
        stow_snapshot_desc desc = {};
        desc.path = "memory.json";
        snapshot_status = stow_write_snapshot(context, &desc) == STOW_OK
                              ? "Now run: stowage report memory.json -o memory.html"
                              : "Not saved: see the log";
    }
    ImGui::SameLine();
    ImGui::TextUnformatted(snapshot_status);
}
