"""main.py LIBSTOWAGE: allocates mapped memory through ctypes, as any foreign-function interface would."""
import sys
from ctypes import (CDLL, CFUNCTYPE, POINTER, Structure, byref, c_char, c_char_p, c_float, c_int,
                    c_uint32, c_uint64, c_void_p, cast, memmove, pointer, string_at)

# The STOW_HEADER_VERSION of the headers from which these structs were written.
HEADER_VERSION = 2
OK, ERROR_STALE_ID, ERROR_UNSUPPORTED = 0, -2, -10
DOMAIN_STAGING = 5
EVENT_ALLOCATED, EVENT_FREED = 0, 1


def struct(**fields):
    return type("struct", (Structure,), {"_fields_": list(fields.items())})


Allocation = struct(id=c_uint64)
AllocationInfo = struct(allocation=Allocation, memory=c_uint64, offset=c_uint64, size=c_uint64,
                        mapped=c_void_p, memory_type=c_uint32, memory_flags=c_uint32,
                        buffer=c_uint64, rest=c_char * 64)
Event = struct(kind=c_int, info=POINTER(AllocationInfo), previous=POINTER(AllocationInfo),
               domain=c_int, category=c_uint32, name=c_char_p)
EventCallback = CFUNCTYPE(None, c_void_p, POINTER(Event))
# Zero is every field's default, so zeroed bytes can stand for the fields that are not used.
AllocationDesc = struct(domain=c_int, rest=c_char * 256)
Desc = struct(
    instance=c_void_p, physical_device=c_void_p, device=c_void_p, get_instance_proc_addr=c_void_p,
    api_version=c_uint32, features=c_uint32, host=c_void_p * 4, vulkan_allocator=c_void_p,
    tuning=c_void_p, block_callbacks=c_void_p * 3, queue_family=c_uint32, queue=c_void_p,
    transfer_queue_family=c_uint32, transfer_queue=c_void_p, other_queue_families=c_void_p,
    other_queue_family_count=c_uint32, queue_callbacks=c_void_p * 3,
    residency_callbacks=c_void_p * 4, checks=c_uint32, trace=c_void_p * 2,
    find_function=c_void_p * 2, device_info=c_void_p, allocation_event=EventCallback,
    allocation_event_user=c_void_p, push_usage=c_uint64, bindless_arrays=c_uint32,
    rest=c_char * 256)

MemoryRequirements = struct(size=c_uint64, alignment=c_uint64, memoryTypeBits=c_uint32)
InstanceCreateInfo = struct(sType=c_int, rest=c_void_p * 7)
QueueCreateInfo = struct(sType=c_int, pNext=c_void_p, flags=c_uint32, queueFamilyIndex=c_uint32,
                         queueCount=c_uint32, pQueuePriorities=POINTER(c_float))
DeviceCreateInfo = struct(sType=c_int, pNext=c_void_p, flags=c_uint32,
                          queueCreateInfoCount=c_uint32, pQueueCreateInfos=POINTER(QueueCreateInfo),
                          rest=c_void_p * 5)


def expect(found, wanted):
    if found != wanted:
        raise AssertionError(f"{found!r} should be {wanted!r}")


vulkan = CDLL("libvulkan.so.1")
instance, physical_device, device = c_void_p(), c_void_p(), c_void_p()
expect(vulkan.vkCreateInstance(byref(InstanceCreateInfo(sType=1)), None, byref(instance)), 0)
vulkan.vkEnumeratePhysicalDevices(instance, byref(c_uint32(1)), byref(physical_device))
queue_info = QueueCreateInfo(sType=2, queueCount=1, pQueuePriorities=pointer(c_float(1)))
device_info = DeviceCreateInfo(sType=3, queueCreateInfoCount=1, pQueueCreateInfos=pointer(queue_info))
expect(vulkan.vkCreateDevice(physical_device, byref(device_info), None, byref(device)), 0)

stowage = CDLL(sys.argv[1])
stowage.stow_result_message.restype = c_char_p
events = []


@EventCallback
def remember(_user, event):
    events.append((event[0].kind, event[0].info[0].size, event[0].domain))


desc = Desc(instance, physical_device, device, cast(vulkan.vkGetInstanceProcAddr, c_void_p),
            allocation_event=remember)
context = c_void_p()
expect(stowage.stow_create_versioned(HEADER_VERSION - 1, byref(desc), byref(context)),
       ERROR_UNSUPPORTED)
expect(b"version" in stowage.stow_result_message(ERROR_UNSUPPORTED), True)
expect(stowage.stow_create_versioned(HEADER_VERSION, byref(desc), byref(context)), OK)

info = AllocationInfo()
expect(stowage.stow_allocate(context, byref(MemoryRequirements(1000, 16, 0xFFFFFFFF)),
                             byref(AllocationDesc(DOMAIN_STAGING)), byref(info)), OK)
memmove(info.mapped, b"from Python", 11)
again = AllocationInfo()
expect(stowage.stow_allocation_get_info(context, info.allocation, byref(again)), OK)
expect(string_at(again.mapped, 11), b"from Python")
expect(stowage.stow_free(context, info.allocation), OK)
expect(stowage.stow_free(context, info.allocation), ERROR_STALE_ID)
expect(events, [(EVENT_ALLOCATED, 1000, DOMAIN_STAGING), (EVENT_FREED, 1000, DOMAIN_STAGING)])

stowage.stow_destroy(context)
vulkan.vkDestroyDevice(device, None)
vulkan.vkDestroyInstance(instance, None)
