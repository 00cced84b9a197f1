#include "base/host.h"

const char *stow_result_string(stow_result result)
{
    switch (result) {
    case STOW_OK: return "success";
    case STOW_TRY_AGAIN: return "try again";
    case STOW_ERROR_INVALID_ARGUMENT: return "invalid argument";
    case STOW_ERROR_STALE_ID: return "stale id";
    case STOW_ERROR_INVALID_STATE: return "call out of order";
    case STOW_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case STOW_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case STOW_ERROR_NO_SPACE: return "no space";
    case STOW_ERROR_OVER_CAP: return "over a cap";
    case STOW_ERROR_OVER_LIMIT: return "over a limit";
    case STOW_ERROR_NO_MEMORY_TYPE: return "no suitable memory type";
    case STOW_ERROR_UNSUPPORTED: return "unsupported";
    case STOW_ERROR_DEVICE_LOST: return "device lost";
    case STOW_ERROR_DRIVER: return "driver error";
    case STOW_ERROR_IO: return "input or output error";
    case STOW_ERROR_BAD_DATA: return "bad data";
    case STOW_ERROR_CHECK_FAILED: return "a check failed";
    }
    return "unknown result";
}

const char *stow_result_message(stow_result result)
{
    const char *message = stw_last_message(result);
    return message ? message : stow_result_string(result);
}
