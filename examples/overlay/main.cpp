/* Drives the panel without a window, and prints its last frame's text. A game would give
 * ImGui::GetDrawData() to its own renderer. */
#include "device.h"
#include "panel.h"

#include <cstdio>
#include <cstdlib>
#include <imgui.h>
#include <stowage/stowage.h>
#include <vector>

static void check(stow_result result)
{
    if (result != STOW_OK) {
        std::fprintf(stderr, "%s\n", stow_result_message(result));
        std::exit(EXIT_FAILURE);
    }
}

static void draw_interface(MemoryPanel &panel, stow_context *context, bool print)
{
    ImGui::NewFrame();
    if (ImGui::Begin("GPU memory", nullptr, ImGuiWindowFlags_AlwaysAutoResize)) {
        if (print)
            ImGui::LogToTTY();
        panel.draw(context);
        ImGui::LogFinish();
    }
    ImGui::End();
    ImGui::Render();
}

int main(int argument_count, char **)
{
    device_needs needs = {};
    needs.validation = argument_count > 1;
    const example_device gpu = open_device(&needs);
    const stow_desc desc = describe_context(&gpu);
    stow_context *context;
    check(stow_create(&desc, &context));

    ImGui::CreateContext();
    ImGuiIO &io = ImGui::GetIO();
    io.DisplaySize = ImVec2(1280, 720);
    io.IniFilename = nullptr;
    io.Fonts->Build();
    MemoryPanel panel;

    /* Stands for a game that streams in one mesh a frame. */
    const std::vector<char> vertices(STOW_MIB(1));
    std::vector<stow_buffer> meshes(10);
    for (stow_buffer &mesh : meshes) {
        stow_frame frame;
        check(stow_frame_begin(context, &frame));
        stow_buffer_desc mesh_desc = {};
        mesh_desc.size = vertices.size();
        mesh_desc.data = vertices.data();
        check(stow_buffer_create(context, &mesh_desc, &mesh));
        draw_interface(panel, context, &mesh == &meshes.back());
        check(stow_frame_submit(context, frame, nullptr, VK_NULL_HANDLE));
    }

    ImGui::DestroyContext();
    for (const stow_buffer mesh : meshes)
        check(stow_buffer_destroy(context, mesh));
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
