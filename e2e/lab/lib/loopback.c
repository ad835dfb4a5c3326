// Preloaded into the lab's JVMs, to turn a bind to every interface into a bind
// to 127.0.0.1. The Hive Metastore has no setting for its address, and it has
// no authentication. The JVMs are kept to IPv4.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <string.h>

typedef int bind_function(int, const struct sockaddr *, socklen_t);

int bind(int socket, const struct sockaddr *address, socklen_t length) {
  struct sockaddr_in narrowed;
  if (length >= sizeof narrowed && address->sa_family == AF_INET) {
    memcpy(&narrowed, address, sizeof narrowed);
    if (narrowed.sin_addr.s_addr == htonl(INADDR_ANY)) {
      narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
      address = (const struct sockaddr *)&narrowed;
      length = sizeof narrowed;
    }
  }
  bind_function *next = (bind_function *)dlsym(RTLD_NEXT, "bind");
  return next(socket, address, length);
}
