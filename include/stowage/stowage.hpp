/* Stowage for C++11 and later: move-only owners, calls that take descriptors by reference, and
 * deferred lambdas. All of it is optional, and mixes freely with the C API. Nothing here throws.
 *
 * An owner that is destroyed, reset or assigned to hands its object to deferred destruction, so it
 * may go out of scope while the GPU is still using the object. The context must outlive its owners:
 * declare it before them. One owner belongs to one thread at a time. */
#ifndef STOWAGE_STOWAGE_HPP
#define STOWAGE_STOWAGE_HPP

#include <stowage/stowage.h>

/* These two parts need not be installed. */
#ifdef __has_include
#if __has_include(<stowage/sim.h>)
#include <stowage/sim.h>
#endif
#if __has_include(<stowage/texture_file.h>)
#include <stowage/texture_file.h>
#endif
#endif

#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace stow
{
namespace detail
{
template <class Object, class Result, Result (*Function)(Object *)> struct destroy_with {
    void operator()(Object *object) const noexcept
    {
        Function(object);
    }
};

template <class Desc, class Object, class Destroy>
stow_result create_with(stow_result (*create)(const Desc *, Object **), const Desc &desc,
                        std::unique_ptr<Object, Destroy> &created) noexcept
{
    Object *raw = nullptr;
    const stow_result result = create(&desc, &raw);
    if (result == STOW_OK)
        created.reset(raw);
    return result;
}

/* A parameter that takes a context or a stow_pipelines, as a pointer or by its owner. */
template <class Object> class borrowed
{
  public:
    borrowed(Object *object) noexcept : object_(object)
    {
    }

    template <class Destroy>
    borrowed(const std::unique_ptr<Object, Destroy> &owned) noexcept : object_(owned.get())
    {
    }

    Object *get() const noexcept
    {
        return object_;
    }

  private:
    Object *object_;
};

/* Zero for an empty value. Handles are pointers, except that on 32-bit targets most are integers.
 */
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

inline uint64_t bits_of(const stow_frame &frame) noexcept
{
    return frame.done.value;
}

inline uint64_t bits_of(const stow_readback_pieces &pieces) noexcept
{
    return pieces.piece.id | pieces.ahead.id;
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

inline stow_result cancel(stow_context *context, stow_reservation reservation) noexcept
{
    return stow_reservation_cancel(context, &reservation);
}

inline stow_result release_both(stow_context *context, stow_readback_pieces pieces) noexcept
{
    stow_readback_release(context, pieces.ahead);
    return stow_readback_release(context, pieces.piece);
}

struct release_cache {
    stow_result operator()(stow_pipelines *pipelines, VkPipelineCache cache) const noexcept
    {
        return stow_pipelines_release_cache(pipelines, cache);
    }
};
} // namespace detail

/* These owners call stow_destroy and its like at once, under those functions' rules. */
using context =
    std::unique_ptr<stow_context, detail::destroy_with<stow_context, void, stow_destroy>>;
using pipelines =
    std::unique_ptr<stow_pipelines,
                    detail::destroy_with<stow_pipelines, void, stow_pipelines_destroy>>;
using ranges =
    std::unique_ptr<stow_ranges, detail::destroy_with<stow_ranges, void, stow_ranges_destroy>>;

/* On failure `created` keeps what it had, and stow_result_message has the cause. */
inline stow_result create(const stow_desc &desc, context &created) noexcept
{
    return detail::create_with(stow_create, desc, created);
}

inline stow_result create(const stow_pipelines_desc &desc, pipelines &created) noexcept
{
    return detail::create_with(stow_pipelines_create, desc, created);
}

inline stow_result create(const stow_ranges_desc &desc, ranges &created) noexcept
{
    return detail::create_with(stow_ranges_create, desc, created);
}

/* Use it through the names below. */
template <class Value, class Defer, class Home = stow_context> class owner
{
  public:
    owner() = default;

    /* Takes over `value`, which may be null. */
    owner(detail::borrowed<Home> home, Value value) noexcept : home_(home.get()), value_(value)
    {
        static_assert(std::is_empty<Defer>::value, "pass the pool that it came from as well");
    }

    /* For a descriptor set or command buffer, whose pool is the third argument. */
    owner(detail::borrowed<Home> home, Value value, Defer pool) noexcept
        : home_(home.get()), value_(value), defer_(pool)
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

    /* Ends the object and leaves the owner empty. After STOW_ERROR_OUT_OF_HOST_MEMORY, which
     * buffers and images never give, or STOW_ERROR_INVALID_STATE from a pool or timeline that is in
     * use, it still owns the object, and the call can be repeated. */
    stow_result reset() noexcept
    {
        const stow_result result = *this ? defer_(home_, value_) : STOW_OK;
        if (result != STOW_ERROR_OUT_OF_HOST_MEMORY && result != STOW_ERROR_INVALID_STATE)
            value_ = Value();
        return result;
    }

    /* Resets, and returns the place for a new id: stow_buffer_create(c, &desc, buffer.put(c)). */
    Value *put(detail::borrowed<Home> home) noexcept
    {
        /* A Vulkan call that fails may leave anything in its output. */
        static_assert(std::is_class<Value>::value,
                      "create it first, then pass it to the constructor");
        reset();
        value_ = Value();
        home_ = home.get();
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

    /* For the members of a frame, readback or reservation. */
    const Value *operator->() const noexcept
    {
        return &value_;
    }

    explicit operator bool() const noexcept
    {
        return detail::bits_of(value_) != 0;
    }

    void swap(owner &other) noexcept
    {
        std::swap(home_, other.home_);
        std::swap(value_, other.value_);
        std::swap(defer_, other.defer_);
    }

  private:
    Home *home_ = nullptr;
    Value value_ = Value();
    Defer defer_;
};

/* Slices too; and textures and targets too. */
using buffer = owner<stow_buffer, detail::defer_id<stow_buffer, stow_buffer_destroy>>;
using image = owner<stow_image, detail::defer_id<stow_image, stow_image_destroy>>;
using allocation = owner<stow_allocation, detail::defer_id<stow_allocation, stow_defer_free>>;
using transients =
    owner<stow_transients, detail::defer_id<stow_transients, stow_transients_destroy>>;
using readback = owner<stow_readback, detail::defer_id<stow_readback, stow_readback_release>>;
/* Declare an arena before the owners of its meshes, and a pool before those of its allocations. */
using geometry_arena =
    owner<stow_geometry_arena, detail::defer_id<stow_geometry_arena, stow_geometry_arena_destroy>>;
using mesh = owner<stow_mesh, detail::defer_id<stow_mesh, stow_mesh_destroy>>;
using accel = owner<stow_accel, detail::defer_id<stow_accel, stow_accel_destroy>>;
using pool = owner<stow_pool, detail::defer_id<stow_pool, stow_pool_destroy>>;
/* It goes at once, so wait for its work first. */
using timeline = owner<stow_timeline, detail::defer_id<stow_timeline, stow_timeline_destroy>>;
/* Abandoned, unless it is released to the call that ends it. */
using frame = owner<stow_frame, detail::defer_id<stow_frame, stow_frame_abandon>>;
/* Cancelled, unless it is given to reservation_commit. */
using reservation = owner<stow_reservation, detail::defer_id<stow_reservation, detail::cancel>>;
/* Made from its description, and then given to readback_next. */
using readback_pieces =
    owner<stow_readback_pieces, detail::defer_id<stow_readback_pieces, detail::release_both>>;
/* Of what stow_pipelines_acquire_cache gave. Its first argument is the stow_pipelines. */
using pipeline_cache = owner<VkPipelineCache, detail::release_cache, stow_pipelines>;

/* Any object that stow_defer_destroy accepts: handle<VkSampler, VK_OBJECT_TYPE_SAMPLER>. The type
 * is spelt out because on 32-bit targets all these handles are one C++ type. */
template <class Handle, VkObjectType Type> using handle = owner<Handle, detail::defer_handle<Type>>;

/* These go back to their pools in stow_collect_pool. */
using descriptor_set =
    owner<VkDescriptorSet, detail::defer_to_pool<VK_OBJECT_TYPE_DESCRIPTOR_SET, VkDescriptorPool>>;
using command_buffer =
    owner<VkCommandBuffer, detail::defer_to_pool<VK_OBJECT_TYPE_COMMAND_BUFFER, VkCommandPool>>;

namespace detail
{
/* An output parameter, which takes a pointer or an owner. An owner changes only on success. */
template <class Value> class output
{
  public:
    output(Value *place) noexcept : place_(place)
    {
    }

    template <class Defer>
    output(owner<Value, Defer> &to) noexcept : owner_(&to), adopt_(adopt<owner<Value, Defer>>)
    {
    }

    Value *get() noexcept
    {
        return owner_ ? &made_ : place_;
    }

    void finish(stow_context *home) noexcept
    {
        if (owner_)
            adopt_(owner_, home, made_);
    }

  private:
    template <class Owner> static void adopt(void *to, stow_context *home, Value made) noexcept
    {
        *static_cast<Owner *>(to) = Owner(home, made);
    }

    Value *place_ = nullptr;
    void *owner_ = nullptr;
    void (*adopt_)(void *, stow_context *, Value) = nullptr;
    Value made_ = Value();
};

/* The three forms that a C parameter can have here. `type` is what the caller gives, `pass` turns
 * that into the C argument, and `finish` follows a success. */
template <class Type> struct as_is {
    using type = Type;
    static Type pass(Type given) noexcept
    {
        return given;
    }
    static void finish(Type, void *) noexcept
    {
    }
};

template <class Desc> struct by_reference {
    using type = const Desc &;
    static const Desc *pass(const Desc &given) noexcept
    {
        return &given;
    }
    static void finish(const Desc &, void *) noexcept
    {
    }
};

template <class Id> struct to_owner {
    using type = output<Id>;
    static Id *pass(output<Id> &given) noexcept
    {
        return given.get();
    }
    static void finish(output<Id> &given, stow_context *home) noexcept
    {
        given.finish(home);
    }
};

template <class Type> struct parameter : as_is<Type> {
};
template <class Type>
struct parameter<const Type *>
    : std::conditional<std::is_class<Type>::value, by_reference<Type>, as_is<const Type *>>::type {
};
/* An array, and no descriptor. */
template <> struct parameter<const stow_buffer_piece *> : as_is<const stow_buffer_piece *> {
};
template <> struct parameter<stow_buffer *> : to_owner<stow_buffer> {
};
template <> struct parameter<stow_image *> : to_owner<stow_image> {
};
template <> struct parameter<stow_transients *> : to_owner<stow_transients> {
};
template <> struct parameter<stow_readback *> : to_owner<stow_readback> {
};
template <> struct parameter<stow_geometry_arena *> : to_owner<stow_geometry_arena> {
};
template <> struct parameter<stow_accel *> : to_owner<stow_accel> {
};
template <> struct parameter<stow_pool *> : to_owner<stow_pool> {
};
template <> struct parameter<stow_timeline *> : to_owner<stow_timeline> {
};
template <> struct parameter<stow_frame *> : to_owner<stow_frame> {
};
template <> struct parameter<stow_reservation *> : to_owner<stow_reservation> {
};

template <class Pointer, Pointer Function> struct call;
template <class Home, class... Types, stow_result (*Function)(Home *, Types...)>
struct call<stow_result (*)(Home *, Types...), Function> {
    stow_result operator()(borrowed<Home> home,
                           typename parameter<Types>::type... given) const noexcept
    {
        const stow_result result = Function(home.get(), parameter<Types>::pass(given)...);
        if (result == STOW_OK) {
            const int each[] = {(parameter<Types>::finish(given, home.get()), 0)...};
            static_cast<void>(each);
        }
        return result;
    }
};

template <class Function> void run_and_delete(void *function) noexcept
{
    const std::unique_ptr<Function> owned(static_cast<Function *>(function));
    (*owned)();
}
} // namespace detail

#if defined(__GNUC__) || defined(__clang__)
#define STOW_UNUSED __attribute__((unused))
#else
#define STOW_UNUSED
#endif

/* stow::NAME is stow_NAME, with the same contract, but:
 * - it takes each descriptor, region or submit by reference, so braces will do;
 * - the context or stow_pipelines may be given by its owner;
 * - so may the output for a new id. On failure that owner keeps what it had.
 *
 *     stow::image rock;
 *     stow::texture_create(context, {.image = {.format = format, .width = 256}}, rock);
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared. */
#define STOW_CALL(name)                                                                            \
    STOW_UNUSED constexpr detail::call<decltype(&stow_##name), &stow_##name> name                  \
    {                                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
STOW_CALL(allocate);
STOW_CALL(allocate_for_buffer);
STOW_CALL(allocate_for_image);
STOW_CALL(allocate_slice);
STOW_CALL(import);
STOW_CALL(rank_memory_types);
STOW_CALL(pool_create);
STOW_CALL(plan_moves);
STOW_CALL(timeline_create);
STOW_CALL(hold);
STOW_CALL(buffer_create);
STOW_CALL(slice_create);
STOW_CALL(image_create);
STOW_CALL(texture_create);
STOW_CALL(target_create);
STOW_CALL(texture_set_first_mip);
STOW_CALL(image_get_view);
STOW_CALL(sampler_get);
STOW_CALL(bindless_get_view_index);
STOW_CALL(bindless_get_sampler_index);
STOW_CALL(geometry_arena_create);
STOW_CALL(mesh_create);
STOW_CALL(accel_create);
STOW_CALL(mesh_upload);
STOW_CALL(transients_create);
STOW_CALL(transients_plan);
STOW_CALL(upload_buffer);
STOW_CALL(upload_pieces);
STOW_CALL(upload_image);
STOW_CALL(reserve_buffer);
STOW_CALL(reserve_image);
STOW_CALL(copy_buffer);
STOW_CALL(copy_image);
STOW_CALL(clear_buffer);
STOW_CALL(clear_image);
STOW_CALL(generate_mips);
STOW_CALL(transition_image);
STOW_CALL(readback_buffer);
STOW_CALL(readback_image);
STOW_CALL(binding_get);
STOW_CALL(frame_begin);
STOW_CALL(submit);
STOW_CALL(submit2);
STOW_CALL(frame_submit);
STOW_CALL(frame_submit2);
STOW_CALL(flush_around);
STOW_CALL(flush_around2);
STOW_CALL(swapchain_retire);
STOW_CALL(write_snapshot);
STOW_CALL(set_layout_get);
STOW_CALL(pipeline_layout_get);
STOW_CALL(compute_pipeline_get);
STOW_CALL(graphics_pipeline_get);

#ifdef STOWAGE_TEXTURE_FILE_H
STOW_CALL(texture_load);
STOW_CALL(texture_create_from_file);

using texture_file =
    std::unique_ptr<stow_texture_file,
                    detail::destroy_with<stow_texture_file, void, stow_texture_file_destroy>>;

inline stow_result create(const stow_texture_file_desc &desc, texture_file &loaded) noexcept
{
    return detail::create_with(stow_texture_file_load, desc, loaded);
}
#endif
#undef STOW_CALL
#undef STOW_UNUSED

#ifdef STOWAGE_SIM_H
using sim = std::unique_ptr<stow_sim, detail::destroy_with<stow_sim, uint64_t, stow_sim_destroy>>;

inline stow_result create(const stow_sim_desc &desc, sim &created) noexcept
{
    return detail::create_with(stow_sim_create, desc, created);
}
#endif

/* Leaves the owner empty, since a reservation ends even on failure. */
inline stow_result reservation_commit(detail::borrowed<stow_context> home, reservation &reserved,
                                      stow_ticket *ticket) noexcept
{
    const stow_reservation ended = reserved.release();
    return stow_reservation_commit(home.get(), &ended, ticket);
}

inline stow_result readback_next(detail::borrowed<stow_context> home,
                                 readback_pieces &pieces) noexcept
{
    stow_readback_pieces state = pieces.release();
    const stow_result result = stow_readback_next(home.get(), &state);
    pieces = readback_pieces(home, state);
    return result;
}

inline stow_result defer(detail::borrowed<stow_context> home, const stow_defer_desc &desc) noexcept
{
    return stow_defer(home.get(), &desc);
}

/* stow_defer with a lambda, or any other function of no arguments, in place of `desc.callback`. It
 * is moved or copied to memory from `new`, and destroyed once it has run, or at once on failure.
 * Neither that nor the call may throw. */
template <class Function>
stow_result defer(detail::borrowed<stow_context> home, stow_defer_desc desc,
                  Function &&function) noexcept
{
    using kept = typename std::decay<Function>::type;
    kept *copy = new (std::nothrow) kept(std::forward<Function>(function));
    if (!copy)
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    desc.callback = detail::run_and_delete<kept>;
    desc.user = copy;
    const stow_result result = stow_defer(home.get(), &desc);
    if (result != STOW_OK)
        delete copy;
    return result;
}

/* Runs it once the GPU is done with all that could be in use now. */
template <class Function, class = decltype(std::declval<Function &>()())>
stow_result defer(detail::borrowed<stow_context> home, Function &&function) noexcept
{
    return defer(home, stow_defer_desc(), std::forward<Function>(function));
}
} // namespace stow

#endif
