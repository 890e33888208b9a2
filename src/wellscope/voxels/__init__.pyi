from .profiler import VoxelProfiler as VoxelProfiler
