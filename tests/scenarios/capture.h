/* Captures for the scenarios with graphs. */
#ifndef TESTS_CAPTURE_H
#define TESTS_CAPTURE_H

#include "tests/scenarios/fixture.h"

/* Captures what the function puts on stream_c. The flags "thread_local" and "relaxed" set a mode.
 */
cudaGraph_t capture(void (*work)(void));
cudaGraphExec_t instantiate(cudaGraph_t graph);

/* Both of those. The graph is destroyed, as PyTorch's are, and only its executable is left. */
cudaGraphExec_t capture_executable(void (*work)(void));
void replay(cudaGraphExec_t executable, cudaStream_t stream);
size_t node_count(cudaGraph_t graph);

/* Downloads the buffer on stream_a. */
float first_of(const float *buffer);

#endif
