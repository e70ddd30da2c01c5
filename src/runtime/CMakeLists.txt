# Each folder may use only those before it: config, kernels, memory, units, check, launch, recovery,
# unchanged, sampling, guards, injection. The files at the top put them together.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS *.cpp)
if(NOT CUDAToolkit_FOUND)
  list(FILTER runtime_sources EXCLUDE REGEX "address_space|address_windows|/unchanged/|/sampling/cuda/")
endif()
add_library(twofold_runtime OBJECT ${runtime_sources})
find_library(MD_ARCHIVE libmd.a REQUIRED)
target_link_libraries(twofold_runtime PUBLIC twofold_record PRIVATE twofold_ptx twofold_report nlohmann_json::nlohmann_json ${MD_ARCHIVE})
twofold_embed(twofold_runtime controlBlockSource ../manifest/control_block.h)
twofold_embed(twofold_runtime checkerSource check/checker.cl)
twofold_embed_as_ptx(twofold_runtime checkerPtx ../manifest/control_block.h check/checker.cl)
twofold_embed(twofold_runtime unitProbeSource units/unit_probe.cl)
twofold_embed_as_ptx(twofold_runtime unitProbePtx units/unit_probe.cl)
twofold_embed_as_ptx(twofold_runtime reconcilePtx unchanged/reconcile.h unchanged/reconcile.cl units/unit_probe.cl
                     unchanged/fence.cl)
set(replay_sources unchanged/reconcile.h unchanged/fence.cl memory/address_windows.cl
    sampling/cuda/replay_layout.h sampling/cuda/replay.cl)
twofold_embed_as_ptx(twofold_runtime replayPtx ${replay_sources})
twofold_embed_as_ptx(twofold_runtime replayPtxForHopper FOR_HOPPER ${replay_sources})
twofold_embed(twofold_runtime sampleDigestSource sampling/opencl/digest.cl)
twofold_embed(twofold_runtime checksumSource memory/checksum.cl)
twofold_embed_as_ptx(twofold_runtime checksumPtx memory/checksum.cl)
twofold_embed(twofold_runtime guardsSource guards/guards.cl)
twofold_embed_as_ptx(twofold_runtime guardsPtx guards/guards.cl)

# Part of every cache key, so that a changed compiler never meets its predecessor's results.
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ../compiler/*.cpp ../compiler/*.h
     ../manifest/*.cpp ../manifest/*.h ../ptx/*.cpp ../ptx/*.h)
twofold_embed_digest(twofold_runtime compilerDigest ${compiler_sources})
