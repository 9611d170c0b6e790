// Gives a command a loopback of its own, and no other network.
//
// What it calls 127.0.0.1 is a random address in 127.128.0.0/9. A service of the host that listens
// on all addresses would answer there too, so only ports that the command has bound can be reached.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "path/path.h"
#include "tfbuild.h"

typedef union {
  sa_family_t family;
  struct sockaddr_in inet;
  struct sockaddr_un local;
} Address;

enum { kListening = 0x0A, kPathOffset = offsetof(struct sockaddr_un, sun_path) };
enum { kPathSize = sizeof(Address) - kPathOffset };

static in_addr_t own_address;
static char abstract_prefix[16];
static char** socket_folders;  // as the command knows them; the link `N` leads to each on the host
static int socket_folder_count;
static ino_t* senders;  // the UDP sockets that have sent, and so may get an answer
static int sender_count;

__attribute__((constructor)) static void choose_address(void) {
  uint32_t random;
  memcpy(&random, (const char*)getauxval(AT_RANDOM) + 12, sizeof random);
  own_address = htonl(0x7F800000 | random % 0x7FFFFF);
  snprintf(abstract_prefix, sizeof abstract_prefix, "%08x:", own_address);
}

static bool is_sender(ino_t inode) {
  for (int i = 0; i < sender_count; ++i) {
    if (senders[i] == inode) return true;
  }
  return false;
}

// Whether the call's socket is for UDP. If so, it is remembered.
static bool note_sender(Tracee* tracee) {
  char path[64], protocol[16] = "";
  struct stat status;
  snprintf(path, sizeof path, "/proc/%d/fd/%d", tracee->pid, (int)argument(tracee, SYSARG_1));
  getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
  if (strcmp(protocol, "UDP") != 0 || stat(path, &status) != 0) return false;
  if (!is_sender(status.st_ino)) {
    senders = realloc(senders, ++sender_count * sizeof *senders);
    senders[sender_count - 1] = status.st_ino;
  }
  return true;
}

// Leads the address to the command's own socket with its port.
static int find_port(struct sockaddr_in* address, bool is_udp) {
  FILE* table = fopen(is_udp ? "/proc/net/udp" : "/proc/net/tcp", "re");
  if (table == NULL) return -ENETUNREACH;
  int status = -ECONNREFUSED;
  for (char line[256]; status != 0 && fgets(line, sizeof line, table) != NULL;) {
    unsigned host, port, state;
    unsigned long inode;
    const char* format = "%*d: %x:%x %*s %x %*s %*s %*s %*s %*s %lu";
    if (sscanf(line, format, &host, &port, &state, &inode) != 4) continue;
    if (port != ntohs(address->sin_port) || !(is_udp || state == kListening)) continue;
    if (host == own_address || (is_udp && is_sender(inode))) {
      address->sin_addr.s_addr = host == own_address ? host : htonl(INADDR_LOOPBACK);
      status = 0;
    }
  }
  fclose(table);
  return status;
}

static int translate_inet(Tracee* tracee, struct sockaddr_in* address, bool binds) {
  const in_addr_t host = ntohl(address->sin_addr.s_addr);
  if (host != INADDR_ANY && host >> 24 != 127) return binds ? -EADDRNOTAVAIL : -ENETUNREACH;
  if (!binds) return find_port(address, note_sender(tracee));
  address->sin_addr.s_addr = own_address;
  return 0;
}

// Its path on the host may be too long for an address. It goes through a link in the real working
// folder, which stays the same, as proot only pretends to change that.
static int translate_socket_file(Tracee* tracee, char name[kPathSize]) {
  char given[PATH_MAX], host[PATH_MAX], guest[PATH_MAX], link[16];
  snprintf(given, sizeof given, "%.*s", kPathSize, name);
  int status = translate_path(tracee, host, AT_FDCWD, given, true);
  if (status < 0) return status;
  char* file = strrchr(host, '/');
  *file++ = '\0';
  strcpy(guest, host);
  if ((status = detranslate_path(tracee, guest, NULL)) < 0) return status;
  int number = 0;
  while (number < socket_folder_count && strcmp(socket_folders[number], guest) != 0) ++number;
  snprintf(link, sizeof link, "%d", number);
  if (number == socket_folder_count) {
    if (symlink(host, link) != 0) return -errno;
    socket_folders = realloc(socket_folders, ++socket_folder_count * sizeof *socket_folders);
    socket_folders[number] = strdup(guest);
  }
  memset(name, 0, kPathSize);
  return snprintf(name, kPathSize, "%s/%s", link, file) < kPathSize ? 0 : -ENAMETOOLONG;
}

// Abstract names are shared with the host, so each gets a prefix.
static int translate_abstract(char name[kPathSize], int length) {
  const int added = strlen(abstract_prefix);
  if (length + added >= kPathSize) return -ENAMETOOLONG;
  memmove(name + added, name, length);
  memcpy(name, abstract_prefix, added);
  return 0;
}

// Returns 1 if `place` now has another address, whose size is that of Address.
int __wrap_translate_socketcall_enter(Tracee* tracee, word_t* place, int size) {
  const Sysnum call = get_sysnum(tracee, ORIGINAL);
  Address address = {0};
  if (*place == 0 || size <= kPathOffset) return 0;
  int status = read_data(tracee, &address, *place, size < sizeof address ? size : sizeof address);
  if (status < 0) return status;
  if (address.family == AF_UNIX && address.local.sun_path[0] != '\0') {
    status = translate_socket_file(tracee, address.local.sun_path);
  } else if (address.family == AF_UNIX) {
    status = translate_abstract(address.local.sun_path + 1, size - kPathOffset - 1);
  } else if (plan.has_network || address.family == AF_NETLINK) {
    return 0;
  } else if (address.family == AF_INET) {
    status = translate_inet(tracee, &address.inet, call == PR_bind);
  } else {
    return address.family == AF_UNSPEC && call == PR_connect ? 0 : -EAFNOSUPPORT;
  }
  if (status < 0) return status;
  if ((*place = alloc_mem(tracee, sizeof address)) == 0) return -EFAULT;
  return write_data(tracee, *place, &address, sizeof address) ?: 1;
}

// Undoes the above. Returns the address's size.
static int as_the_command_knows_it(Address* address, int size) {
  char* name = address->local.sun_path;
  const int added = strlen(abstract_prefix);
  char file[kPathSize + 1];
  int number;
  if (address->family == AF_INET && address->inet.sin_addr.s_addr == own_address) {
    address->inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  } else if (address->family != AF_UNIX) {
    return size;
  } else if (name[0] == '\0' && memcmp(name + 1, abstract_prefix, added) == 0) {
    memmove(name + 1, name + 1 + added, kPathSize - 1 - added);
    return kPathOffset + 1 + strnlen(name + 1, kPathSize - 1 - added);
  } else if (sscanf(name, "%d/%107[^/]", &number, file) == 2 && number >= 0 &&
             number < socket_folder_count) {
    snprintf(name, kPathSize, "%s/%s", socket_folders[number], file);
    return kPathOffset + strlen(name) + 1;
  }
  return size;
}

int __wrap_translate_socketcall_exit(Tracee* tracee, word_t place, word_t size_place, word_t room) {
  Address address = {0};
  if (place == 0) return 0;
  if (room > sizeof address) room = sizeof address;
  socklen_t size = peek_int32(tracee, size_place);
  int status = read_data(tracee, &address, place, size < room ? size : room);
  if (status < 0) return status;
  size = as_the_command_knows_it(&address, size);
  poke_int32(tracee, size_place, size);
  return write_data(tracee, place, &address, size < room ? size : room);
}

static int check_socket(Tracee* tracee) {
  const int family = argument(tracee, SYSARG_1), protocol = argument(tracee, SYSARG_3);
  const int type = argument(tracee, SYSARG_2) & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (plan.has_network || family == AF_UNIX || family == AF_NETLINK) return 0;
  if (family != AF_INET) return -EAFNOSUPPORT;
  const bool is_tcp = type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
  const bool is_udp = type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
  return is_tcp || is_udp ? 0 : -EPROTONOSUPPORT;
}

static int translate_sendto(Tracee* tracee) {
  word_t place = argument(tracee, SYSARG_5);
  const int status = __wrap_translate_socketcall_enter(tracee, &place, argument(tracee, SYSARG_6));
  if (status <= 0) return status;
  poke_reg(tracee, SYSARG_5, place);
  poke_reg(tracee, SYSARG_6, sizeof(Address));
  return 0;
}

static int translate_sendmsg(Tracee* tracee) {
  struct msghdr message;
  int status = read_data(tracee, &message, argument(tracee, SYSARG_2), sizeof message);
  if (status < 0) return status;
  word_t place = (word_t)message.msg_name;
  status = __wrap_translate_socketcall_enter(tracee, &place, message.msg_namelen);
  if (status <= 0) return status;
  message.msg_name = (void*)place;
  message.msg_namelen = sizeof(Address);
  const word_t copy = alloc_mem(tracee, sizeof message);
  poke_reg(tracee, SYSARG_2, copy);
  return write_data(tracee, copy, &message, sizeof message);
}

int check_network_call(Tracee* tracee, Sysnum call) {
  if (call == PR_socket) return check_socket(tracee);
  return call == PR_sendto ? translate_sendto(tracee) : translate_sendmsg(tracee);
}
