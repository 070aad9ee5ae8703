/* An OpenCL program with no Python: ten kernels and a copy, on the first device that builds one. */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static int run_on(cl_device_id device) {
  const char* source = "kernel void increment(global int* value) { *value += 1; }";
  int value = 0;
  const size_t one = 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) return 0;
  cl_kernel kernel = clCreateKernel(program, "increment", NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  for (int i = 0; i < 10; ++i)
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
  clReleaseMemObject(buffer);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  return value;
}

/* Its exit code is what the kernels counted. */
int main(void) {
  cl_platform_id platforms[8];
  cl_uint count = 0;
  clGetPlatformIDs(8, platforms, &count);
  int value = 0;
  for (cl_uint i = 0; i < count && i < 8 && value == 0; ++i) {
    cl_device_id device;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
      value = run_on(device);
  }
  return value;
}
