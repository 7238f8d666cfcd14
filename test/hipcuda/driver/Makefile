# Builds the stand-in driver, for Linux on x86-64, in the folder OUT.
# INCLUDE lists the folders of CUDA's and HIP's headers, as PATH lists folders. BLAS is a shared library.

CXXFLAGS = -std=c++17 -O1 -march=x86-64-v3 -Wall -Wextra -Werror -fpic -fno-semantic-interposition -pipe \
	-D__HIP_PLATFORM_AMD__ -DSTANDIN_FOLDER='"$(OUT)"' -DSTANDIN_COMPILER='"$(CXX)"' $(addprefix -isystem ,$(subst :, ,$(INCLUDE)))

blas = $(OUT)/api/rocblas.o $(OUT)/api/gemm.o
driver = $(filter-out $(blas),$(patsubst %.cpp,$(OUT)/%.o,$(wildcard core/*.cpp api/*.cpp)))
names = $(addprefix $(OUT)/,cuda/libcuda.so.1 cuda/libnvrtc.so.13 hip/libamdhip64.so.6 hip/libhiprtc.so.6)

all: $(names) $(OUT)/rocblas/librocblas.so.4 $(OUT)/kernel.flags

$(OUT)/%.o: %.cpp $(wildcard core/*.h api/*.h) device/abi.h Makefile
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(OUT)/core/block.o: CXXFLAGS += -O2

$(OUT)/libstandin.so: $(driver)
	$(CXX) -shared -Wl,-z,defs,-Bsymbolic-functions $^ -Wl,--no-as-needed -lm -o $@

$(names): | $(OUT)/libstandin.so
	@mkdir -p $(@D)
	ln -s ../libstandin.so $@

# rocBLAS has a folder of its own, so that a test can leave it off the loader's path.
$(OUT)/rocblas/librocblas.so.4: $(blas) $(OUT)/libstandin.so
	@mkdir -p $(@D)
	$(CXX) -shared -Wl,-z,defs,-rpath,$(dir $(BLAS)) $^ $(BLAS) -o $@

# Kernels that were compiled earlier are dropped when what they were compiled with changes.
$(OUT)/kernel.flags: kernel.flags $(wildcard device/*.h) core/translate.cpp
	rm -rf $(OUT)/kernels
	mkdir -p $(OUT)/kernels
	$(CXX) $$(sed 's/-shared/-fsanitize=alignment/' $<) -x c++-header device/cuda.h -o $(OUT)/cuda.h.gch
	$(CXX) $$(sed 's/-shared/-fsanitize=alignment/' $<) -x c++-header device/hip.h -o $(OUT)/hip.h.gch
	cp device/*.h $< $(OUT)
