<!-- The jars that are built into the agent. Debian's ASM refuses the classes of Java 25. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>infertrace</groupId>
  <artifactId>dependencies</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.ow2.asm</groupId>
      <artifactId>asm-tree</artifactId>
      <version>9.9.1</version>
    </dependency>
  </dependencies>
</project>
