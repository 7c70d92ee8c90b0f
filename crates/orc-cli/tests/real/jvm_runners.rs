//! orc reads each test's result from the real Maven and Gradle, with Debian's JUnit.

use orc_model::test_results::TestStatus::{Failed, Passed, Skipped};

use crate::checked::Project;
use crate::programs::installed;

const TEST: &str = r#"
package app;
import org.junit.jupiter.api.*;
class AddTest {
    @Test void sums() { Assertions.assertEquals(3, 1 + 2); }
    @Test void wrong() { Assertions.assertEquals(4, 1 + 2); }
    @Test @Disabled void waits() {}
}
"#;

const EXITING_TEST: &str =
    "class ExitTest { @org.junit.jupiter.api.Test void exits() { System.exit(0); } }";

const PARENT_POM: &str = r#"<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>app</groupId><artifactId>parent</artifactId><version>1</version><packaging>pom</packaging>
  <modules><module>core</module><module>broken</module><module>exits</module></modules>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <dependencies><dependency>
    <groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-engine</artifactId><version>debian</version>
  </dependency></dependencies>
  <build><plugins>PLUGINS</plugins></build>
</project>"#;

const BUILD_GRADLE: &str = r#"
subprojects {
    apply plugin: 'java'
    def names = ~/(junit-jupiter-(api|engine)|junit-platform-(commons|engine|launcher)|opentest4j|apiguardian-api)\.jar/
    dependencies { testImplementation files(file('/usr/share/java').listFiles().findAll { it.name ==~ names }) }
    test { useJUnitPlatform() }
}
"#;

/// Names a plugin at the newest version that Debian's repository has.
fn plugin(name: &str) -> String {
    let folder = format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
    let entries = std::fs::read_dir(folder).expect("run `bash .ci/install-programs`");
    let versions = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let numbers = |version: &String| -> Vec<Option<u32>> {
        version.split('.').map(|part| part.parse().ok()).collect()
    };
    let version = versions.max_by_key(numbers).unwrap();
    format!(
        "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    )
}

fn module_pom(name: &str) -> String {
    let parent = "<groupId>app</groupId><artifactId>parent</artifactId><version>1</version>";
    format!(
        "<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>{name}</artifactId></project>"
    )
}

#[test]
#[ignore = "needs Java and its build tools"]
fn maven_is_read_from_every_module_but_not_from_a_committed_report() {
    let plugins = ["resources", "compiler", "surefire"].map(plugin).concat();
    let committed = "<testsuite><testcase classname='Old' name='passes'/></testsuite>";
    let files = [
        ("pom.xml", &*PARENT_POM.replace("PLUGINS", &plugins)),
        ("core/pom.xml", &module_pom("core")),
        ("core/src/test/java/app/AddTest.java", TEST),
        ("core/target/surefire-reports/TEST-Old.xml", committed),
        ("broken/pom.xml", &module_pom("broken")),
        ("broken/src/test/java/BrokenTest.java", "class {"),
        ("exits/pom.xml", &module_pom("exits")),
        ("exits/src/test/java/ExitTest.java", EXITING_TEST),
    ];
    let command = "mvn -q -B -o -Dmaven.repo.local=/usr/share/maven-repo test";
    let checked = Project::new(&[], &files).check_all_tests(command);
    checked.has(&[
        ("core > app.AddTest::sums", Passed),
        ("core > app.AddTest::waits", Skipped),
        ("core > app.AddTest::wrong", Failed),
    ]);
    let results = checked.results();
    assert!(
        results.build_failed && results.is_cut_short,
        "{}",
        checked.log
    );
    let file = results.cases[0].id.file.as_deref();
    assert_eq!(file, Some("core/src/test/java/app/AddTest.java"));
    let output = checked.output_of("core > app.AddTest::wrong");
    assert!(output.contains("expected: <4> but was: <3>"), "{output}");
}

#[test]
#[ignore = "needs Java and its build tools"]
fn gradle_is_read_and_goes_on_after_a_module_that_does_not_compile() {
    let files = [
        ("settings.gradle", "include 'broken', 'core'"),
        ("build.gradle", BUILD_GRADLE),
        ("broken/src/test/java/BrokenTest.java", "class {"),
        ("core/src/test/java/app/AddTest.java", TEST),
    ];
    let command = r#"JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -XX:TieredStopAtLevel=1" \
        gradle -q --offline --no-daemon --max-workers=1 test"#;
    let checked = Project::new(&[installed("gradle")], &files).check_all_tests(command);
    checked.has(&[
        ("core > app.AddTest::sums()", Passed),
        ("core > app.AddTest::waits()", Skipped),
        ("core > app.AddTest::wrong()", Failed),
    ]);
    assert!(checked.results().build_failed, "{}", checked.log);
    let output = checked.output_of("core > app.AddTest::wrong()");
    assert!(
        output.contains("AddTest.java:6") && !output.contains("org.gradle"),
        "{output}"
    );
}
