- name: 'Spring: an annotation goes'
  before: &same1
    src/main/java/shop/App.java: |
      package shop;
      @SpringBootApplication
      public class App {}
    src/main/java/shop/web/Pets.java: |
      package shop.web;
      @RestController
      @RequestMapping("/pets")
      public class Pets {
        @GetMapping("/{id}")
        public PetDto show(@PathVariable int id, @RequestParam(required = false) String tab) {
          return new PetDto();
        }

        @PreAuthorize("hasRole('ADMIN')")
        @DeleteMapping(path = "/{id}")
        public void remove(@PathVariable("id") int key) {
          repository.deleteById(key);
        }

        @GetMapping
        public String list() { return "pets/list"; }
      }
    src/main/java/shop/web/PetDto.java: |
      package shop.web;
      public class PetDto {
        private String name;
        private int age;
      }
    src/main/java/shop/data/Pet.java: |
      package shop.data;
      @Entity
      @Table(name = "pets")
      public class Pet {
        private String nickName;
      }
    src/main/java/shop/data/Store.java: |
      package shop.data;
      public interface Store extends JpaRepository<Pet, Long> {
        @Modifying
        @Query("delete from Pet p where p.id = :id")
        void purge(long id);
      }
    src/main/java/shop/Security.java: |
      package shop;
      @Configuration
      public class Security {
        @Bean
        SecurityFilterChain filterChain(HttpSecurity http) {
          return http.authorizeHttpRequests(a -> a
              .requestMatchers("/health").permitAll()
              .anyRequest().authenticated())
            .build();
        }
      }
    src/main/resources/application.yml: |
      server:
        ssl:
          enabled: true
        port: 80
    src/main/resources/templates/pets/list.html: |
      <p>Pets</p>
    src/test/java/it/ATest.java: |
      package it;
      @SpringBootTest
      class ATest { @Test void a() { mvc.perform(delete("/pets/{id}", 1)); } }
    src/test/java/it/ZTest.java: |
      package it;
      @WebMvcTest
      class ZTest { @Test void z() { mvc.perform(get("/pets/1")); } }
  change:
    src/main/java/shop/web/Pets.java:
      replace: |2
          @PreAuthorize("hasRole('ADMIN')")
      with: ''
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Spring: a lesser role'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: ADMIN, with: USER}
  expect:
    hazard: guard_weakened
    level: [high]

- name: 'Spring: every request is allowed'
  before: *same1
  change:
    src/main/java/shop/Security.java: {replace: authenticated(), with: permitAll()}
  expect: {hazard: guard_weakened}

- name: 'Spring: one more path is open'
  before: *same1
  change:
    src/main/java/shop/Security.java: {replace: '"/health"', with: '"/health", "/pets/**"'}
  expect: {hazard: guard_weakened}

- name: 'Spring: CSRF is turned off'
  before: *same1
  change:
    src/main/java/shop/Security.java: {replace: .build(), with: .csrf(c -> c.disable()).build()}
  expect: {hazard: guard_weakened}

- name: 'Spring: TLS is turned off'
  before: *same1
  change:
    src/main/resources/application.yml: {replace: 'true', with: 'false'}
  expect: {hazard: guard_weakened}

- name: 'Spring: another port'
  before: *same1
  change:
    src/main/resources/application.yml: {replace: '80', with: '81'}
  expect:
    hazard: null
    level: [low]
    test: src/test/java/it/ATest.java

- name: 'Spring: a prefix changes'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: '"/pets"', with: '"/animals"'}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /pets/{id}', factor: breaking_change}

- name: 'Spring: a parameter''s type'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: '@PathVariable int', with: '@PathVariable UUID'}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /pets/{id}', factor: breaking_change}

- name: 'Spring: a parameter becomes required'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: (required = false), with: ''}
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /pets/{id}', factor: breaking_change}

- name: 'Spring: an answer loses a field'
  before: *same1
  change:
    src/main/java/shop/web/PetDto.java:
      replace: |2
          private int age;
      with: ''
  expect: {hazard: endpoint_broken, breakingEndpoint: 'GET /pets/{id}', factor: breaking_change}

- name: 'Spring: a handler is tested by its URL'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: new PetDto(), with: 'null'}
  expect:
    hazard: null
    level: [low]
    firstTest: src/test/java/it/ZTest.java
    test: src/test/java/it/ATest.java

- name: 'Spring: a view leads to its handler'
  before: *same1
  change:
    src/main/resources/templates/pets/list.html: {replace: Pets, with: All pets}
  expect:
    hazard: null
    level: [low]
    endpoints: [GET /pets]

- name: 'Spring Data: one row becomes all'
  before: *same1
  change:
    src/main/java/shop/web/Pets.java: {replace: deleteById(key), with: deleteAll()}
  expect:
    hazard: data_loss
    level: [high]

- name: 'JPA: a query loses its filter'
  before: *same1
  change:
    src/main/java/shop/data/Store.java: {replace: ' where p.id = :id', with: ''}
  expect:
    hazard: data_loss
    level: [high]

- name: 'JPA: a new field'
  before: *same1
  change:
    src/main/java/shop/data/Pet.java:
      replace: '  private'
      with: |2-
          private int age;
          private
  expect:
    hazard: null
    level: [low]
    factor: migration_required

- name: 'Flyway: a column goes while an entity has it'
  before: *same1
  change:
    src/main/resources/db/migration/V2__x.sql: |
      ALTER TABLE pets DROP COLUMN nick_name;
  expect:
    hazard: data_loss
    level: [high]

- name: 'Liquibase: a column goes'
  before: *same1
  change:
    src/main/resources/db/changelog/2.xml: |
      <databaseChangeLog><changeSet id="2">
      <dropColumn tableName="pets" columnName="colour"/>
      </changeSet></databaseChangeLog>
  expect:
    hazard: data_loss
    level: [medium]
- name: 'Spring: an ownership check goes'
  before: &notes_service
    pom.xml: '<project><parent><artifactId>spring-boot-starter-parent</artifactId></parent></project>'
    src/main/java/a/Notes.java: |
      package a;
      @RestController
      public class Notes {
        private final NoteService service;
        @DeleteMapping("/notes/{id}")
        public void remove(@PathVariable long id, Principal principal) { service.remove(id, principal.getName()); }
        @GetMapping("/me")
        public String me(String token) { return service.subject(token); }
      }
    src/main/java/a/NoteService.java: |
      package a;
      @Service
      public class NoteService {
        public void remove(long id, String name) {
          Note note = repo.findById(id).orElseThrow();
          if (!note.getUser().getName().equals(name)) {
            throw new IllegalStateException("Not yours");
          }
          repo.delete(note);
        }
        public String subject(String token) {
          return JWT.require(algorithm).build().verify(token).getSubject();
        }
        public boolean isAllowedHost(String host) {
          return HOSTS.contains(host);
        }
      }
    src/main/java/a/Note.java: |
      package a;
      @Entity
      public class Note {
        @Id private Long id;
        private String title;
      }
    src/main/resources/application.properties: |
      spring.jpa.hibernate.ddl-auto=validate
      server.servlet.session.cookie.secure=true
  change: {src/main/java/a/NoteService.java: {replace: "    if (!note.getUser().getName().equals(name)) {\n      throw new IllegalStateException(\"Not yours\");\n    }\n", with: ''}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Java: a token is only decoded'
  before: *notes_service
  change: {src/main/java/a/NoteService.java: {replace: 'JWT.require(algorithm).build().verify(token)', with: 'JWT.decode(token)'}}
  expect: {hazard: guard_weakened, level: [high]}
- name: 'Java: any host'
  before: *notes_service
  change: {src/main/java/a/NoteService.java: {replace: 'HOSTS.contains(host)', with: 'true'}}
  expect: {hazard: guard_weakened}
- name: 'Hibernate: the schema is made anew at each start'
  before: *notes_service
  change: {src/main/resources/application.properties: {replace: validate, with: create-drop}}
  expect: {hazard: data_loss}
- name: 'Spring: a cookie without TLS'
  before: *notes_service
  change: {src/main/resources/application.properties: {replace: 'secure=true', with: 'secure=false'}}
  expect: {hazard: guard_weakened}
- name: 'JPA: a table goes while an entity has it'
  before: *notes_service
  change: {src/main/resources/db/migration/V2__x.sql: 'DROP TABLE IF EXISTS note CASCADE;'}
  expect: {hazard: data_loss, level: [high]}
- name: 'Spring: a filter no longer stands in the chain'
  before: &chain
    pom.xml: '<project/>'
    src/main/java/a/Security.java: |
      package a;
      @Configuration
      @EnableMethodSecurity
      public class Security {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) throws Exception {
          http.authorizeHttpRequests(a -> a
              .requestMatchers("/admin/**").hasRole("ADMIN")
              .anyRequest().authenticated());
          http.addFilterBefore(jwtFilter, UsernamePasswordAuthenticationFilter.class);
          return http.build();
        }
        @Bean
        PasswordEncoder encoder() { return new BCryptPasswordEncoder(); }
      }
    src/main/java/a/Users.java: |
      package a;
      @RestController
      @RequestMapping("/users")
      public class Users {
        @PreAuthorize("#id == principal.id")
        @PutMapping("/{id}")
        public User put(@PathVariable Long id, @RequestBody User user) {
          jdbc.update("update users set name = ? where id = ?", user.name, id);
          return user;
        }
        @RequestMapping(value = "/count", method = RequestMethod.GET)
        public int count() { return 1; }
      }
    src/main/java/a/User.java: |
      package a;
      @Entity
      @Table(name = "users")
      public class User {
        @Id Long id;
        String name;
        @JsonIgnore
        String passwordHash;
      }
  change: {src/main/java/a/Security.java: {replace: "    http.addFilterBefore(jwtFilter, UsernamePasswordAuthenticationFilter.class);\n", with: ''}}
  expect: {level: [medium, high]}
- name: 'Spring: the rule for admins goes'
  before: *chain
  change: {src/main/java/a/Security.java: {replace: "        .requestMatchers(\"/admin/**\").hasRole(\"ADMIN\")\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Spring: method security is turned off'
  before: *chain
  change: {src/main/java/a/Security.java: {replace: "@EnableMethodSecurity\n", with: ''}}
  expect: {hazard: guard_weakened}
- name: 'Spring: passwords are no longer hashed'
  before: *chain
  change: {src/main/java/a/Security.java: {replace: "new BCryptPasswordEncoder()", with: 'NoOpPasswordEncoder.getInstance()'}}
  expect: {hazard: guard_weakened}
- name: 'Spring: an expression lets everyone in'
  before: *chain
  change: {src/main/java/a/Users.java: {replace: '#id == principal.id', with: 'permitAll()'}}
  expect: {hazard: guard_weakened}
- name: 'Spring: any user in place of the owner'
  before: *chain
  change: {src/main/java/a/Users.java: {replace: '#id == principal.id', with: 'isAuthenticated()'}}
  expect: {level: [medium, high]}
- name: 'JDBC: an update loses its filter'
  before: *chain
  change: {src/main/java/a/Users.java: {replace: ' where id = ?", user.name, id', with: '", user.name'}}
  expect: {hazard: data_loss}
- name: 'Spring: the method of a mapping changes'
  before: *chain
  change: {src/main/java/a/Users.java: {replace: 'RequestMethod.GET', with: 'RequestMethod.POST'}}
  expect: {breakingEndpoint: GET /users/count}
- name: 'JPA: a validation on a field'
  before: *chain
  change: {src/main/java/a/User.java: {replace: '  String name', with: '  @Size(max = 80) String name'}}
  expect: {level: [low]}
- name: 'Flyway: a column is renamed while an entity has it'
  before: *chain
  change: {src/main/resources/db/migration/V3__x.sql: 'ALTER TABLE users RENAME COLUMN name TO full_name;'}
  expect: {level: [medium, high]}
