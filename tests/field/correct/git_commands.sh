# Git, named on the command line, works on a local repository. `script` leaves the naming to a shell.
# Valgrind finds blocks definitely lost in Git 2.39's commit (8,238 B) and clone (446 B).
# needs: git
# run init => passes entries=5
# run commit => passes entries=5
# run log => passes entries=5
# run gc => passes entries=5
# run clone => passes entries=5
# run script => passes clear entries=5
set -e
unset "${!GIT_@}"
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=$PWD/gitconfig
printf '[user]\nname = test\nemail = test@example.invalid\n[maintenance]\nauto = false\n' > gitconfig
git init -q -b main repo
for i in $(seq 15); do
    seq "$i" 3 3000 > "repo/file$((i % 4))"
    git -C repo add .
    git -C repo commit -qm "Change $i"
done
echo more >> repo/file0
case $1 in
init) set -- git init -q -b main other ;;
commit) set -- git -C repo commit -qam More ;;
log) set -- git -C repo log --stat ;;
gc) set -- git -C repo gc -q ;;
clone) set -- git clone -q --no-local repo copy ;;
script) set -- sh -ec 'git clone -q repo copy; cd copy; git rm -q file1; git commit -qm Less; git gc -q' ;;
esac
exec "$CULEAK" -o capture.db --error-exitcode=99 "$@"
