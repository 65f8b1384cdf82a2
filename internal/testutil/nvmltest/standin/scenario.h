// The scenario: what each call of the stand-in NVML answers. Package nvmltest describes its lines.
#pragma once

enum { ANY = -1, NO_GPU = -2, FIRST_INSTANCE = 1000, ANSWER_SIZE = 512 };

// ask plays out any delay, hang or crash, and returns the call's NVML return
// code. On success it copies out the answer. An argument that is not used is ANY.
int ask(int gpu, const char *call, int first, int second, char answer[ANSWER_SIZE]);

// next_xid gives the errors that are added after its first call, one at a time,
// and returns whether there was one.
int next_xid(int *gpu, unsigned long long *xid);

// await_change returns when the scenario has changed, or the time is up.
void await_change(int timeout_ms);
