"""Starts a recorder that can open only so many files."""
import ctypes
import resource

PR_CAPBSET_DROP = 24
CAP_SYS_ADMIN, CAP_SYS_RESOURCE, CAP_PERFMON = 21, 24, 38


def file_limit(limit, privileged=True):
    """A preexec_fn. Root loses the right to raise the limit, and unless `privileged` that to watch a CPU."""
    def set_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        for capability in [CAP_SYS_RESOURCE] + [CAP_SYS_ADMIN, CAP_PERFMON] * (not privileged):
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability)
    return set_limit
