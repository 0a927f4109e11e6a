import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends each line of its input, "compression TAB topic TAB key TAB value", and prints the partition that it went to. */
public class JavaProducer {
  public static void main(String[] args) throws Exception {
    var producers = new HashMap<String, Producer<String, String>>();
    var results = new ArrayList<java.util.concurrent.Future<RecordMetadata>>();
    for (var line : new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().toList()) {
      var fields = line.split("\t", -1);
      var producer = producers.computeIfAbsent(fields[0], compression -> new KafkaProducer<>(
          Map.of("bootstrap.servers", args[0], "compression.type", compression, "batch.size", 300_000, "linger.ms", 200),
          new StringSerializer(), new StringSerializer()));
      results.add(producer.send(new ProducerRecord<>(fields[1], fields[2], fields[3])));
    }
    producers.values().forEach(Producer::close);
    for (var result : results) System.out.println(result.get().partition());
  }
}
