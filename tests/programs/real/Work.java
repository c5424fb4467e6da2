import java.util.stream.IntStream;

/** Uses what the JVM does with signals and stacks: null checks, overflows, compiled code and collection. */
public class Work {
    static String nothing;

    static int deeper(int depth) {
        return deeper(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 300000).parallel().map(i -> Integer.toString(i).length()).sum());
        try {
            deeper(0);
        } catch (StackOverflowError error) {
            System.out.println("overflow");
        }
        try {
            System.out.println(nothing.length());
        } catch (NullPointerException error) {
            System.out.println("null");
        }
        System.gc();
        new ProcessBuilder("ls", "/proc/self/fd").inheritIO().start().waitFor();
        System.exit(8);
    }
}
