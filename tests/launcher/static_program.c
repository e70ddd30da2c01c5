#include <stdio.h>

int main(void) { return puts(TEXT) < 0; }
