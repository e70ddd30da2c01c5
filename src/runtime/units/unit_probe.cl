// Each group stays long enough that the others have to go elsewhere.
__kernel void probe_units(volatile __global uint* seen) {
  const uint unit = twofold_unit();
  for (int round = 0; round < 256; ++round) atomic_or(seen + unit / 32, 1u << unit % 32);
}

// `units` has a word for each group.
__kernel void list_units(volatile __global uint* units) {
  const uint unit = twofold_unit();
  for (int round = 0; round < 64; ++round) atomic_max(units + get_group_id(0), unit);
}
