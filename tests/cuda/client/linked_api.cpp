#include "cuda/client/api.h"

#define CLIENT_LINK(name) cu##name,
const client::Api client::cu{CLIENT_FUNCTIONS(CLIENT_LINK)};
