// Asio's own functions, compiled once for every program.
#include <boost/asio/impl/src.hpp>
