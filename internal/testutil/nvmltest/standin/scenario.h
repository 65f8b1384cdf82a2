// The scenario defines the result of each call of the stand-in NVML. Package nvmltest describes the format.
#pragma once

enum { ANY = -1, NO_GPU = -2, FIRST_INSTANCE = 1000, ANSWER_SIZE = 512 };

// ask performs any delay, hang or crash, and returns the call's NVML return code. On success it copies the values to answer. Pass
// ANY for an unused argument.
int lookup_call(int gpu, const char *call, int first, int second, char answer[ANSWER_SIZE]);

// next_xid returns the next error that was added after its first call. Its result is 0 if there is none.
int next_xid(int *gpu, unsigned long long *xid, unsigned long long *type);

// await_change returns when the scenario has changed or the timeout has passed.
void await_change(int timeout_ms);
