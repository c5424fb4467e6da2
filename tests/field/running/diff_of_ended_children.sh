# Each request is served by a child that has since ended. What those held is no growth.
# run => 'says=nothing grew'
cat >server.c <<'END'
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
char *page;
int main(void) {
    while (getchar() != EOF) {
        for (int i = 0; i < 10; i++, wait(NULL))
            if (fork() == 0) page = calloc(1, 2 << 20), _exit(0);
        dprintf(1, "served\n");
    }
}
END
cc -g server.c -o server
mkfifo requests replies
"$CULEAK" -o capture.db ./server <requests >replies &
exec 3>requests 4<replies
for name in first second; do
    echo >&3 && read -r <&4 && "$CULEAK" snapshot -o $name.db $! >/dev/null
done
exec 3>&- && wait
"$CULEAK" diff first.db second.db
