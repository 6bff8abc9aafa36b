/* Does what its arguments say: +NAME begins a region, -NAME ends one, pN touches N pages, sN spins
 * N rounds, wN waits N ms, x dies, t does the rest in two threads, f in a child and then here. */
#include "work.h"

#include <aml.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

static pthread_barrier_t barrier;

static void *follow(void *argument) {
    for (char **word = argument; *word; word++) {
        const char *rest = *word + 1;
        pthread_t thread;
        switch (**word) {
        case '+':
            aml_region_begin(rest);
            break;
        case '-':
            aml_region_end(rest);
            break;
        case 'p':
            touch_pages(atol(rest));
            break;
        case 's':
            spin(atol(rest));
            break;
        case 'w':
            usleep(1000 * atoi(rest));
            break;
        case 'x':
            raise(SIGKILL);
            break;
        case 'b': /* both threads meet here */
            pthread_barrier_wait(&barrier);
            break;
        case 't':
            pthread_barrier_init(&barrier, NULL, 2);
            pthread_create(&thread, NULL, follow, word + 1);
            follow(word + 1);
            pthread_join(thread, NULL);
            return NULL;
        case 'f':
            if (fork())
                wait(NULL);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    return argc < 1 || follow(argv + 1);
}
