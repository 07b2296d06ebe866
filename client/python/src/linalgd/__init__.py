"""The client of linalgd, a server that shares accelerators for linear algebra.

>>> with linalgd.connect("127.0.0.1:50051") as client:
...     L = client.put([[2.0, 0.0], [1.0, 4.0]])
...     client.solve_triangular(L, [2, 9], lower=True)
array([1., 2.])

`linalgd.aio` has the same interface for asyncio, except for `client.linalg`.
"""

from linalgd import aio
from linalgd._call import last_report
from linalgd._client import Client, Job, connect
from linalgd._errors import Error
from linalgd._graph import Handle
from linalgd._info import Attribute, Device, JobInfo, Omission, Operation, Report, ServerInfo
from linalgd._linalg import Linalg, ResidentFactor
from linalgd._local import LocalClient, local
from linalgd._tensor import Tensor
from linalgd._triangles import pack, unpack
from linalgd._value import Value

__all__ = [
    "Attribute",
    "Client",
    "Device",
    "Error",
    "Handle",
    "Job",
    "JobInfo",
    "Linalg",
    "LocalClient",
    "Omission",
    "Operation",
    "Report",
    "ResidentFactor",
    "ServerInfo",
    "Tensor",
    "Value",
    "aio",
    "connect",
    "last_report",
    "local",
    "pack",
    "unpack",
]
