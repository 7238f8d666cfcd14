# make OUT=FOLDER POCL=PREFIX builds the stand-in for Intel's Level Zero driver, and the worker that runs its kernels.
CFLAGS = -std=gnu11 -O1 -g -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers -D_GNU_SOURCE
DRIVER = $(filter-out worker.c, $(wildcard *.c))

all: $(OUT)/libze_standin.so $(OUT)/ze_standin_worker

$(OUT)/libze_standin.so: $(DRIVER) $(wildcard *.h)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -pthread -o $@ $(DRIVER) -ldl

$(OUT)/ze_standin_worker: worker.c worker.h
	$(CC) $(CFLAGS) -isystem $(POCL)/include -o $@ $< -L$(POCL)/lib -Wl,-rpath,$(POCL)/lib -lOpenCL
