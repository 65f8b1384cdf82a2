#define _GNU_SOURCE
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOT_SUPPORTED = 3, MAX_LINES = 4096 };

static struct line {
  int gpu, first, second_from, second_to;
  char call[64], answer[ANSWER_SIZE];
} lines[MAX_LINES];
static int line_count, trace = -1, changes = -1;
static char path[PATH_MAX];
static struct stat loaded;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The scenario file is in the library's directory, so that each directory is an independent driver.
__attribute__((constructor)) static void find_files(void) {
  Dl_info self;
  dladdr((void *)find_files, &self);
  const char *dir = dirname(strdup(self.dli_fname));
  snprintf(path, sizeof path, "%s/calls", dir);
  trace = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  snprintf(path, sizeof path, "%s/scenario", dir);
  changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
  inotify_add_watch(changes, dir, IN_MOVED_TO);
}

static int parse(const char *text, struct line *line) {
  char gpu[16], call[sizeof line->call];
  *line = (struct line){.first = ANY, .second_from = ANY};
  if (text[0] == '#' || sscanf(text, "%15s %63s %511[^\n]", gpu, call, line->answer) != 3) return 0;
  line->gpu = gpu[0] == '*' ? ANY : gpu[0] == '-' ? NO_GPU : atoi(gpu);
  if (sscanf(call, "%63[^/]/%d/%d-%d", line->call, &line->first, &line->second_from, &line->second_to) < 4)
    line->second_to = line->second_from;
  return 1;
}

static void reload(void) {
  struct stat now;
  if (stat(path, &now) != 0) return;
  if (now.st_ino == loaded.st_ino && now.st_size == loaded.st_size && now.st_mtim.tv_nsec == loaded.st_mtim.tv_nsec) return;
  FILE *file = fopen(path, "re");
  if (!file) return;
  fstat(fileno(file), &loaded);
  line_count = 0;
  for (char text[2 * ANSWER_SIZE]; line_count < MAX_LINES && fgets(text, sizeof text, file);) line_count += parse(text, &lines[line_count]);
  fclose(file);
}

static int matches(const struct line *line, int gpu, const char *call, int first, int second) {
  return (line->first == ANY || line->first == first) &&
         (line->second_from == ANY || (second >= line->second_from && second <= line->second_to)) &&
         (line->gpu == gpu || (line->gpu == ANY && gpu != NO_GPU && gpu < FIRST_INSTANCE)) &&
         (line->call[0] == '*' || strcmp(line->call, call) == 0);
}

int lookup_call(int gpu, const char *call, int first, int second, char answer[ANSWER_SIZE]) {
  // A field is part of a call that has already been delayed and has already reloaded the scenario.
  const int is_field = strcmp(call, "Field") == 0;
  if (trace >= 0) dprintf(trace, first == ANY ? "%d %s\n" : "%d %s/%d\n", gpu, call, first);
  for (;; usleep(2000)) {
    int delay_ms = 0, found = 0;
    pthread_mutex_lock(&lock);
    if (!is_field) reload();
    for (int i = line_count - 1; i >= 0 && !found; i--) {
      if (!matches(&lines[i], gpu, call, first, second)) continue;
      if (strncmp(lines[i].answer, "!delay ", 7) == 0) {
        delay_ms = atoi(lines[i].answer + 7);
      } else {
        strcpy(answer, lines[i].answer);
        found = 1;
      }
    }
    while (found && strcmp(answer, "!lock") == 0) pause();
    pthread_mutex_unlock(&lock);

    if (delay_ms && !is_field) usleep(delay_ms * 1000);
    if (!found) return NOT_SUPPORTED;
    if (answer[0] != '!') return 0;
    if (strcmp(answer, "!crash") == 0) *(volatile int *)NULL = 0;
    if (strcmp(answer, "!hang") != 0) return atoi(answer + 1);
  }
}

enum { XID_EVENT = 8 };

// The second number of an Xid line is how many events it sends, and the third is their type.
static long long count_xids(long long wanted, int *gpu, unsigned long long *xid, unsigned long long *type) {
  long long total = 0;
  pthread_mutex_lock(&lock);
  reload();
  for (int i = 0; i < line_count && total <= wanted; i++) {
    long long times = 1;
    if (strcmp(lines[i].call, "Xid") != 0) continue;
    *type = XID_EVENT;
    sscanf(lines[i].answer, "%llu %lld %llx", xid, &times, type);
    *gpu = lines[i].gpu;
    total += times;
  }
  pthread_mutex_unlock(&lock);
  return total;
}

int next_xid(int *gpu, unsigned long long *xid, unsigned long long *type) {
  static long long given = -1;
  if (given < 0) given = count_xids(LLONG_MAX, gpu, xid, type);
  if (count_xids(given, gpu, xid, type) <= given) return 0;
  given++;
  return 1;
}

void await_change(int timeout_ms) {
  char drained[4096];
  if (poll(&(struct pollfd){changes, POLLIN}, 1, timeout_ms) > 0)
    while (read(changes, drained, sizeof drained) > 0) continue;
}
