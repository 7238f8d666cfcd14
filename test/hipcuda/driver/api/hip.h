#pragma once

#include "../core/call.h"

namespace standin {

// hipCard returns the card that hipSetDevice chose for this thread.
const Card& hipCard();

}  // namespace standin
