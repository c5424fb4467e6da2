# The JVM runs a program that counts words with streams.
# Valgrind finds 909 B definitely lost in OpenJDK 17.
# needs: java javac
# run => passes entries=5
set -e
cat > Words.java <<'JAVA'
import java.util.stream.*;

public class Words {
    public static void main(String[] arguments) {
        long kinds = 0;
        for (int round = 0; round < 20; round++)
            kinds += IntStream.range(0, 50000).mapToObj(i -> "word" + i % 1000)
                .collect(Collectors.groupingBy(word -> word, Collectors.counting())).size();
        System.out.println(kinds);
    }
}
JAVA
javac -J-XX:TieredStopAtLevel=1 Words.java
exec "$CULEAK" -o capture.db --error-exitcode=99 java -Xmx128m Words
