#include "intercept/client/api.h"

#define CLIENT_LINK(name) cl##name,
const client::Api client::cl{CLIENT_FUNCTIONS(CLIENT_LINK)};
