find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

# Clang's own CMake package would link the shared libLLVM.
set(clang_libraries CodeGen Frontend Driver Options Serialization Parse Sema APINotes Analysis
    AnalysisLifetimeSafety Edit ASTMatchers AST Lex Support Basic)
list(TRANSFORM clang_libraries REPLACE ".+" "${LLVM_LIBRARY_DIR}/libclang\\0.a")
llvm_map_components_to_libnames(llvm_libraries passes coverage linker lto option frontenddriver
                                frontendopenmp windowsdriver extensions plugins)

add_library(twofold_compiler STATIC
  pipeline.cpp
  ir/builder.cpp ir/memory_access.cpp ir/primitives.cpp ir/words.cpp
  frontend/inline_ptx.cpp frontend/lower_builtins.cpp frontend/opencl_builtin.cpp
  frontend/driver_view.cpp frontend/opencl_frontend.cpp
  analysis/varying_values.cpp passes/compare/log_values.cpp
  analysis/steering.cpp analysis/variable_bytes.cpp passes/prepare/defer_float_folding.cpp targets/opencl/contraction.cpp
  analysis/buffer_uses.cpp analysis/barrier_shape.cpp analysis/divergence.cpp analysis/kernel_facts.cpp analysis/pointer_origins.cpp
  passes/place/bind_parameters.cpp passes/prepare/define_undefined.cpp passes/prepare/expand_memory_intrinsics.cpp
  passes/compare/fingerprint.cpp passes/prepare/flatten.cpp passes/prepare/keep_products_in_sums.cpp
  passes/instrument/locate_writer.cpp passes/prepare/narrow_lane_stores.cpp passes/prepare/carry_values.cpp
  passes/place/place_on_grid.cpp passes/instrument/plant_fault.cpp passes/place/self_place.cpp passes/place/separate_shadow.cpp
  passes/prepare/simplify.cpp passes/prepare/split_odd_accesses.cpp passes/place/virtualize_ids.cpp
  passes/compare/watch_records.cpp passes/compare/bound_atomics.cpp passes/tune/mark_read_only_loads.cpp
  passes/tune/prefetch_loads.cpp passes/tune/keep_common_loads.cpp passes/tune/movable.cpp
  analysis/local_writes.cpp passes/compare/await.cpp passes/compare/pair_groups.cpp passes/compare/pair_lanes.cpp
  passes/prepare/adopt_image_writes.cpp passes/place/avoid_quarantine.cpp passes/compare/flag_stray_writes.cpp passes/compare/sum_in_leader.cpp
  passes/tune/hoist_loads.cpp passes/place/meet_before_joins.cpp passes/place/pad_barriers.cpp
  passes/compare/probe_stores.cpp
  analysis/address_slice.cpp passes/place/place_on_part.cpp passes/instrument/trace_lines.cpp
  injection/fault_logic.cpp injection/find_accesses.cpp injection/guard_accesses.cpp
  injection/inject_faults.cpp injection/make_containable.cpp injection/sites.cpp injection/source_lines.cpp
  targets/opencl/aliasing.cpp targets/opencl/body_printer.cpp targets/opencl/c_types.cpp
  targets/opencl/calls.cpp targets/opencl/expressions.cpp
  targets/opencl/kernel_printer.cpp targets/opencl/prelude.cpp
  # For PTX alone.
  ir/ptx_instruction.cpp
  frontend/ptx/desugar.cpp frontend/ptx/frame.cpp frontend/ptx/instruction_table.cpp frontend/ptx/lifter.cpp
  frontend/ptx/module_variables.cpp frontend/ptx/operands.cpp frontend/ptx/pass_through.cpp
  analysis/address_origins.cpp analysis/early_returns.cpp analysis/ptx_facts.cpp
  passes/place/make_repeatable.cpp passes/place/wait_in_one_place.cpp passes/prepare/translate_addresses.cpp
  passes/prepare/sink_products.cpp passes/prepare/zero_private_memory.cpp
  targets/ptx/body_printer.cpp targets/ptx/lower_primitives.cpp targets/ptx/module_printer.cpp
  targets/ptx/registers.cpp targets/ptx/select_instructions.cpp)
target_include_directories(twofold_compiler SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_link_libraries(twofold_compiler PUBLIC twofold_manifest twofold_ptx
  PRIVATE "$<LINK_GROUP:RESCAN,${clang_libraries}>" ${llvm_libraries})
target_precompile_headers(twofold_compiler PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/InstIterator.h>
                          <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <fmt/core.h>)
twofold_embed(twofold_compiler openclBaseHeader
              ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/include/opencl-c-base.h)

add_executable(twofold-compile main.cpp resource_limits.cpp)
target_link_libraries(twofold-compile PRIVATE twofold_compiler)
target_link_options(twofold-compile PRIVATE LINKER:--gc-sections LINKER:--as-needed)

if(CUDAToolkit_FOUND AND TWOFOLD_WITH_OFFLOAD)
  find_file(TWOFOLD_LIBDEVICE libdevice.10.bc REQUIRED
            HINTS ${CUDAToolkit_BIN_DIR}/../nvvm/libdevice ${CUDAToolkit_LIBRARY_ROOT}/nvvm/libdevice)
  twofold_embed(twofold_compiler libdevice ${TWOFOLD_LIBDEVICE})
  target_sources(twofold_compiler PRIVATE frontend/bitcode/finalise.cpp frontend/bitcode/lowering.cpp)
  llvm_map_components_to_libnames(nvptx_libraries NVPTXCodeGen NVPTXDesc NVPTXInfo)
  target_link_libraries(twofold_compiler PRIVATE ${nvptx_libraries})
else()
  target_sources(twofold_compiler PRIVATE frontend/bitcode/absent.cpp)
endif()
