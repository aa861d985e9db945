# Builds the stand-in for NVIDIA's driver, which runs kernels/cuda on an x86-64 CPU with AVX2.
# scripts/cuda/emulator runs this.
KERNELS := ../../../kernels/cuda
SOURCES := $(wildcard $(KERNELS)/*.h $(KERNELS)/*.cu)
CXXFLAGS := -std=c++17 -O2 -mavx2 -mfma -mf16c -ffp-contract=off -fno-strict-aliasing -fcf-protection=none \
    -fPIC -fvisibility=hidden -Wall -Werror -Wno-parentheses
HEADERS := $(wildcard *.h) Makefile
SHARED := $(OUT)/threads.o $(OUT)/driver.o
LINK = $(CXX) -shared -Wl,-soname,libcuda.so,-z,nodelete $^ -o $@

$(OUT)/libcuda.so: $(SHARED) $(OUT)/fp16.o $(OUT)/fp32.o
	$(LINK)

$(OUT)/fp16.o $(OUT)/fp32.o: module.cpp $(HEADERS) $(SOURCES)
	$(CXX) $(CXXFLAGS) $(if $(findstring fp32,$(@F)),-DPRECISE) -I$(KERNELS) -c $< -o $@

$(OUT)/%.o: %.cpp $(HEADERS)
	$(CXX) $(CXXFLAGS) -c $< -o $@

# For the tests that plant a fault in a copy of the kernels, in a folder below OUT.
$(OUT)/%/libcuda.so: $(SHARED) $(OUT)/%/planted.o
	$(LINK)

$(OUT)/%/planted.o: module.cpp $(HEADERS) $(addprefix $(OUT)/%/,$(notdir $(SOURCES)))
	$(CXX) $(CXXFLAGS) -O0 -w -I$(@D) -c $< -o $@
