"""A DLPack exporter of any dtype."""

import ctypes


class DLTensorStart(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


class ExporterOfCode:
    """Exports an array's bits under any DLPack type code, as PyTorch and JAX do."""

    def __init__(self, array, code):
        self._bits, self._code = array.view(f"u{array.itemsize}"), code

    def __dlpack__(self, stream=None):
        capsule = self._bits.__dlpack__()
        pointer = ctypes.pythonapi["PyCapsule_GetPointer"]
        pointer.restype = ctypes.POINTER(DLTensorStart)
        pointer(ctypes.py_object(capsule), b"dltensor").contents.code = self._code
        return capsule
