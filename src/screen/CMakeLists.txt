add_library(twofold_screen STATIC exercise.cpp judge.cpp known_answers.cpp result.cpp screen.cpp views.cpp
            work.cpp)
target_link_libraries(twofold_screen PUBLIC twofold_core PRIVATE twofold_report nlohmann_json::nlohmann_json)
twofold_embed(twofold_screen screenStepsSource steps.h)
twofold_embed(twofold_screen screenFrameSource frame.cl)
twofold_embed(twofold_screen screenKernelsSource kernels.cl)
twofold_embed(twofold_screen screenTensorSource tensor_kernels.cl)
twofold_embed_as_ptx(twofold_screen screenKernelsPtx steps.h frame.cl kernels.cl)
twofold_embed_as_ptx(twofold_screen screenTensorPtx steps.h frame.cl tensor_kernels.cl)
