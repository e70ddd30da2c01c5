// The kernel of leftovers.h. No group can have more shared memory without asking for it.
__kernel void leave_junk(uint junk) {
  enum { kWords = 48 * 1024 / sizeof(ulong) };
  volatile __local ulong words[kWords];
#pragma nounroll
  for (uint word = get_local_id(0); word < kWords; word += get_local_size(0))
    words[word] = (junk + word) * 0x9e3779b97f4a7c15ul;
}
