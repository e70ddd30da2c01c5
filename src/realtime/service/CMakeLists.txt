twofold_add_component(twofold_service controller.cpp batcher.cpp kernels.cpp service.cpp session_engine.cpp
                      shared_engines.cpp)
twofold_embed(twofold_service serviceMailboxSource mailbox.h)
twofold_embed(twofold_service serviceSharedSource shared_kernels.cl)
twofold_embed(twofold_service serviceSessionSource session_kernel.cl)
twofold_embed_as_ptx(twofold_service serviceSharedPtx item_function.cl mailbox.h shared_kernels.cl)
twofold_embed_as_ptx(twofold_service serviceSessionPtx item_function.cl session_kernel.cl)
