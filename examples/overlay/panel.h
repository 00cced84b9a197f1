/* Stowage's readout as a Dear ImGui panel. Copy this and panel.cpp into your program. */
#ifndef EXAMPLES_OVERLAY_PANEL_H
#define EXAMPLES_OVERLAY_PANEL_H

#include <stowage/inspect.h>

class MemoryPanel
{
  public:
    /* Once a frame, between ImGui::Begin and ImGui::End. */
    void draw(stow_context *context);

  private:
    static constexpr int HISTORY = 120;
    /* A ring, by frame. */
    float held_mib[HISTORY] = {};
    const char *snapshot_status = "";
};

#endif
