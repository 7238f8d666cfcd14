#pragma once

#include "../core/call.h"

namespace standin {

// hipCard returns the card that hipSetDevice chose for this thread.
const Card& hipCard();
// remember keeps a failure for hipGetLastError.
Status remember(Status);

}  // namespace standin
