// For HotSpot: collections, a lambda, and a checksum that the VM computes in a stub of its own.
import java.util.TreeMap;
import java.util.zip.CRC32;

public class Ledger {
    static String account(int number) {
        return "account-" + Integer.toString(number * 7919 % 5003, 36);
    }

    static long seal(String line) {
        CRC32 crc = new CRC32();
        crc.update(line.repeat(20).getBytes());
        return crc.getValue();
    }

    static long settle(int day) {
        TreeMap<String, Long> balances = new TreeMap<>();
        for (int i = 0; i < 20000; i++)
            balances.merge(account(i + day), (long) i, (a, b) -> a * 31 + b);
        return balances.entrySet().stream().mapToLong(each -> seal(each.toString())).sum();
    }

    public static void main(String[] arguments) {
        long total = 0;
        for (int day = 0; day < 10 * Integer.parseInt(arguments[0]); day++)
            total += settle(day);
        System.out.println(total);
    }
}
