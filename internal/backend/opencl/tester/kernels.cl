// The kernels of the device test. All have the same arguments, and give the same result if they run twice.
// A result includes the number of its launch, so that a result that was left by an earlier launch is wrong.
#define ARGUMENTS global uint4 *block, global uint *results, uint launch, uint seed, uint keep, uint invert

// Neighboring work items use neighboring addresses.
uint address(uint i) { return (get_group_id(0) * VECTORS_PER_ITEM + i) * GROUP_SIZE + get_local_id(0); }

uint4 pattern(uint address, uint seed, uint keep, uint invert) {
	uint scrambled = (address + seed) * 0x9E3779B1u;
	scrambled ^= scrambled >> 15;
	return ((scrambled * (uint4)(1u, 0x85EBCA6Bu, 0xC2B2AE35u, 0x27D4EB2Fu)) & keep) ^ invert;
}

kernel void fill(ARGUMENTS) {
	for (uint i = 0; i < VECTORS_PER_ITEM; i++)
		block[address(i)] = pattern(address(i), seed, keep, invert);
}

kernel void check(ARGUMENTS) {
	uint4 wrong = 0;
	for (uint i = 0; i < VECTORS_PER_ITEM; i++)
		wrong |= block[address(i)] ^ pattern(address(i), seed, keep, invert);
	results[get_global_id(0)] = (wrong.x | wrong.y | wrong.z | wrong.w) ^ launch;
}

// compute moves eight points along ellipses. An error does not fade, and OpenCL defines how fma rounds.
kernel void compute(ARGUMENTS) {
	float8 x = (float8)(1, 2, 3, 4, 5, 6, 7, 8) + (float)((uint)get_global_id(0) % ANSWERS);
	float8 y = 1;
	for (uint i = 0; i < ROTATIONS; i++) {
		x = fma((float8)ROTATION, y, x);
		y = fma((float8)-ROTATION, x, y);
	}
	uint8 bits = as_uint8(x) + 3u * as_uint8(y);
	results[get_global_id(0)] = (bits.s0 ^ bits.s1 ^ bits.s2 ^ bits.s3 ^ bits.s4 ^ bits.s5 ^ bits.s6 ^ bits.s7) ^ launch;
}
