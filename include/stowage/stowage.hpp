/* Move-only owners for C++11 and later. Optional: everything else is called through the C API.
 *
 * An owner that is destroyed, reset or assigned to hands its object to deferred destruction, so it
 * may go out of scope while the GPU is still using the object. Nothing here throws. The context
 * must outlive its owners: declare it before them. One owner belongs to one thread at a time. */
#ifndef STOWAGE_STOWAGE_HPP
#define STOWAGE_STOWAGE_HPP

#include <stowage/stowage.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace stow
{
namespace detail
{
struct destroy_context {
    void operator()(stow_context *context) const noexcept
    {
        stow_destroy(context);
    }
};

/* Handles are pointers, except that on 32-bit targets most are integers. */
inline uint64_t bits_of(const void *handle) noexcept
{
    return reinterpret_cast<uintptr_t>(handle);
}

inline uint64_t bits_of(uint64_t handle) noexcept
{
    return handle;
}

template <class Id> auto bits_of(Id id) noexcept -> decltype(id.id)
{
    return id.id;
}

template <class Id, stow_result (*Function)(stow_context *, Id)> struct defer_id {
    stow_result operator()(stow_context *context, Id id) const noexcept
    {
        return Function(context, id);
    }
};

template <VkObjectType Type> struct defer_handle {
    template <class Handle>
    stow_result operator()(stow_context *context, Handle handle) const noexcept
    {
        return stow_defer_destroy(context, Type, bits_of(handle));
    }
};

template <VkObjectType Type, class Pool> class defer_to_pool
{
  public:
    defer_to_pool() = default;
    defer_to_pool(Pool pool) noexcept : pool_(pool)
    {
    }

    template <class Handle>
    stow_result operator()(stow_context *context, Handle handle) const noexcept
    {
        stow_defer_desc desc = stow_defer_desc();
        desc.type = Type;
        desc.handle = bits_of(handle);
        desc.pool = bits_of(pool_);
        return stow_defer(context, &desc);
    }

  private:
    Pool pool_ = Pool();
};
} // namespace detail

/* The one owner that does not defer: it calls stow_destroy, under that function's rules. */
using context = std::unique_ptr<stow_context, detail::destroy_context>;

/* stow_create. On failure `created` keeps what it had, and stow_result_message has the cause. */
inline stow_result create(const stow_desc &desc, context &created) noexcept
{
    stow_context *raw = nullptr;
    const stow_result result = stow_create(&desc, &raw);
    if (result == STOW_OK)
        created.reset(raw);
    return result;
}

/* Use it through the names below. */
template <class Value, class Defer> class owner
{
  public:
    owner() = default;

    /* Takes over `value`, which may be null. */
    owner(stow_context *home, Value value) noexcept : context_(home), value_(value)
    {
        static_assert(std::is_empty<Defer>::value, "pass the pool that it came from as well");
    }

    /* For a descriptor set or command buffer, whose pool is the third argument. */
    owner(stow_context *home, Value value, Defer pool) noexcept
        : context_(home), value_(value), defer_(pool)
    {
    }

    owner(const owner &) = delete;
    owner &operator=(const owner &) = delete;

    owner(owner &&other) noexcept
    {
        swap(other);
    }

    owner &operator=(owner &&other) noexcept
    {
        owner(std::move(other)).swap(*this);
        return *this;
    }

    /* A destructor has no result: call reset first to learn of a failure other than by the log. */
    ~owner()
    {
        reset();
    }

    /* Defers destruction and leaves the owner empty. After STOW_ERROR_OUT_OF_HOST_MEMORY, which
     * buffers and images never give, it still owns the object, and the call can be repeated. */
    stow_result reset() noexcept
    {
        const stow_result result = *this ? defer_(context_, value_) : STOW_OK;
        if (result != STOW_ERROR_OUT_OF_HOST_MEMORY)
            value_ = Value();
        return result;
    }

    /* Resets, and returns the place for a new id: stow_buffer_create(c, &desc, buffer.put(c)). */
    Value *put(stow_context *home) noexcept
    {
        /* A Vulkan call that fails may leave anything in its output. */
        static_assert(std::is_same<Value, stow_buffer>::value ||
                          std::is_same<Value, stow_image>::value ||
                          std::is_same<Value, stow_transients>::value ||
                          std::is_same<Value, stow_geometry_arena>::value,
                      "create it first, then pass it to the constructor");
        reset();
        context_ = home;
        return &value_;
    }

    /* Gives the object back to the caller, and leaves the owner empty. */
    Value release() noexcept
    {
        const Value value = value_;
        value_ = Value();
        return value;
    }

    Value get() const noexcept
    {
        return value_;
    }

    explicit operator bool() const noexcept
    {
        return detail::bits_of(value_) != 0;
    }

    void swap(owner &other) noexcept
    {
        std::swap(context_, other.context_);
        std::swap(value_, other.value_);
        std::swap(defer_, other.defer_);
    }

  private:
    stow_context *context_ = nullptr;
    Value value_ = Value();
    Defer defer_;
};

/* Slices too; and textures and targets too. */
using buffer = owner<stow_buffer, detail::defer_id<stow_buffer, stow_buffer_destroy>>;
using image = owner<stow_image, detail::defer_id<stow_image, stow_image_destroy>>;
/* An arena's meshes go with it, so declare it before their owners. */
using transients =
    owner<stow_transients, detail::defer_id<stow_transients, stow_transients_destroy>>;
using geometry_arena =
    owner<stow_geometry_arena, detail::defer_id<stow_geometry_arena, stow_geometry_arena_destroy>>;
using mesh = owner<stow_mesh, detail::defer_id<stow_mesh, stow_mesh_destroy>>;
using allocation = owner<stow_allocation, detail::defer_id<stow_allocation, stow_defer_free>>;

/* Any object that stow_defer_destroy accepts: handle<VkSampler, VK_OBJECT_TYPE_SAMPLER>. The type
 * is spelt out because on 32-bit targets all these handles are one C++ type. */
template <class Handle, VkObjectType Type> using handle = owner<Handle, detail::defer_handle<Type>>;

/* These go back to their pools in stow_collect_pool. */
using descriptor_set =
    owner<VkDescriptorSet, detail::defer_to_pool<VK_OBJECT_TYPE_DESCRIPTOR_SET, VkDescriptorPool>>;
using command_buffer =
    owner<VkCommandBuffer, detail::defer_to_pool<VK_OBJECT_TYPE_COMMAND_BUFFER, VkCommandPool>>;
} // namespace stow

#endif
