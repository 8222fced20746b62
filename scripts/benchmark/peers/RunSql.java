import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/** Runs its arguments as streaming SQL statements, on a cluster of one task within this process, on loopback. */
public class RunSql {
  private static final String[] HOST_OPTIONS = {
    "rest.address", "rest.bind-address", "jobmanager.bind-host", "jobmanager.rpc.address",
    "taskmanager.bind-host", "taskmanager.host",
  };

  public static void main(String[] statements) throws Exception {
    Configuration options = new Configuration();
    for (String option : HOST_OPTIONS) options.setString(option, "127.0.0.1");
    options.setString("parallelism.default", "1");
    options.setString("pipeline.object-reuse", "true");
    options.setString("table.local-time-zone", "UTC");
    TableEnvironment tables =
        TableEnvironment.create(EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(options).build());
    for (String statement : statements) tables.executeSql(statement).await();
    System.exit(0);
  }
}
