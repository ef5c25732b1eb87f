/* A library that the stand-in delegate needs, and that needs its environment. */
#include <stdlib.h>

const char *companion_mode(void) {
    const char *mode = getenv("STAND_IN_MODE");
    return mode ? mode : "nothing";
}
