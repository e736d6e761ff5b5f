// The C interface of the Rust code in bridge/, which supplies what Wasmtime's C API lacks. Whatever a pointer refers to
// must live until the call returns.
//
// Generated, as bridge/cbindgen.toml says. Do not edit.
// clang-format off

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Wasmtime's own types, so that code which only decides needs none of its headers.
struct wasm_byte_vec_t;
struct wasm_config_t;
struct wasm_engine_t;
struct wasmtime_component_t;
struct wasmtime_error;
struct wasmtime_module;

namespace wherry::bridge {

// A later one may replace functions of an earlier one.
enum class Interface : uint8_t {
  Wasi02,
  Http02,
  Files02,
  Lookup02,
  Exit02,
  Wasi03,
  Http03,
  Files03,
  Lookup03,
  Exit03,
  Logging,
  Config,
  KeyValueDraft,
  KeyValueDraft2,
};

enum class EntryKind : uint8_t {
  Function,
  Handler02,
  Handler03,
};

// What to make of a file's time.
enum class TimeChange : uint8_t {
  Keep,
  Now,
  Set,
};

enum class LookupStatus : uint8_t {
  Found,
  Denied,
  NoSuchName,
  TryAgain,
  Failed,
};

// Where an outgoing HTTP request goes.
enum class Way : uint8_t {
  Network,
  Denied,
  // Through this server's routes.
  OwnRoutes,
  // Straight to one of its handlers.
  Handler,
};

enum class SocketUse : uint8_t {
  TcpConnect,
  TcpListen,
  UdpSend,
};

enum class StoreLookup : uint8_t {
  Found,
  Missing,
  Denied,
};

enum class StoreProgress : uint8_t {
  Done,
  // Nothing was changed. Ask again on a thread that may wait.
  WouldWait,
  // The last item is the cause.
  Failed,
};

// A reply has no items and the number zero, except as said here.
enum class StoreOperation : uint8_t {
  // An item for each key. If they do not fit the room, the number is their size instead.
  Get,
  // Likewise with every key, each followed by its value. Only the configuration has it.
  All,
  // The number is one if the key exists.
  Exists,
  // From the cursor in the request's number, which is zero at first. The first item is the next cursor in decimal,
  // or zero at the end, and the others are keys.
  List,
  // A value for each key.
  Set,
  Delete,
  // By the request's number. The reply's is the new count.
  Increment,
  // Sets the first value if the key has the second, or with no second if the key is missing. Then the number is one.
  Swap,
};

enum class Route : uint8_t {
  Direct,
  // The proxy gets the request, with its whole URL.
  Forward,
  // The proxy gets CONNECT.
  Tunnel,
  Denied,
  BadProxy,
};

enum class Verdict : uint8_t {
  Granted,
  // Ask again when woken, or after `wait`.
  Wait,
  Overloaded,
  // There will never be room.
  TooLarge,
};

// Why a request was refused, or its guest stopped.
enum class Shortage : uint8_t {
  QueueFull,
  QueueTimeout,
  Memory,
  Abandoned,
  SlowProbe,
};

enum class ConnectionEvent : uint8_t {
  Written,
  WriteBlocked,
  Http1Request,
  Http2Request,
  // A request of HTTP/1 that has a body gets its guest, and later its response's head.
  UploadAdmitted,
  UploadAnswered,
  // The unread rest of a body is being thrown away. It counts as a request.
  Discarding,
  // A response's body has ended.
  RequestEnded,
  // A body starts to wait for the client, to send or to take more.
  BodyStalled,
  BodyResumed,
  // Some of an HTTP/2 stream's response was sent.
  BodyTaken,
};

// Why the server gave up on a request.
enum class Trouble : uint8_t {
  QueueFull,
  QueueTimeout,
  Memory,
  Abandoned,
  SlowProbe,
  RequestTimeout,
  DrainTimeout,
};

enum class DatabaseInterface : uint8_t {
  Redis2,
  Redis3,
  Postgres2,
  Postgres3,
  Postgres4,
};

enum class SessionStep : uint8_t {
  Open,
  Reuse,
  // Reuse it if its server still answers.
  Check,
  Close,
};

// What a command may leave behind in its session. A later one is worse.
enum class Residue : uint8_t {
  Nothing,
  Resettable,
  Lasting,
};

enum class SqlProgress : uint8_t {
  Done,
  // It gave a cause, perhaps after some rows.
  Failed,
  // Nothing was changed. Ask again with a supervisor.
  WouldWait,
  // Nothing was changed. Ask again after the pause.
  Locked,
  // Nothing was changed. Ask again with a place for a long query.
  Crowded,
};

enum class SqlKind : uint8_t {
  Integer,
  Real,
  Text,
  Blob,
  Null,
};

enum class VariableLookup : uint8_t {
  Found,
  InvalidName,
  Undefined,
};

// Why a request did not get its guest's whole answer.
enum class Mishap : uint8_t {
  QueueFull,
  QueueTimeout,
  Memory,
  RequestTimeout,
  Drain,
  // Its client had left, and its room was wanted.
  Abandoned,
  SlowProbe,
  Trap,
  HandlerError,
};

struct Client;

// It lives until the process ends, since a component is linked again when better code comes.
struct Extension;

// It lives until the process ends.
struct LinkedComponent;

// Items that are lent for the length of a call.
template<typename T>
struct Slice {
  const T *data;
  size_t size;
};

struct ModuleCounts {
  uint32_t types;
  // With the imported ones.
  uint32_t functions;
};

// A `memory.fill` or `memory.copy` on memories of 32 bits.
struct BulkInstruction {
  // In the module.
  size_t offset;
  size_t size;
  bool is_copy;
  uint32_t to_memory;
  // Of a fill, the same.
  uint32_t from_memory;
  // The most bytes that it can write.
  uint32_t longest;
};

// How one side returns a list to the other: it calls `put` for each item, before it returns.
template<typename T>
struct Sink {
  void *receiver;
  void (*put)(void *receiver, T item);
  void operator()(T item) const { put(receiver, item); }
};

// Null on success, and otherwise an error that the caller owns, as in Wasmtime's own C API.
using Status = wasmtime_error*;

// Text that is lent for the length of a call.
struct Text {
  const char *data;
  size_t size;
  operator std::string_view() const { return {data, size}; }
};

struct Input {
  Text name;
  Slice<uint8_t> component;
};

// One input's import, and the export of another that satisfies it.
struct Wire {
  size_t importer;
  Text wanted;
  size_t exporter;
  Text offered;
};

// Slots that are reserved once and recycled between instances. Resetting part of a slot by hand spares page faults.
struct Pool {
  uint32_t memories;
  uint32_t tables;
  uint32_t stacks;
  size_t table_elements;
  size_t memory_keep_resident;
  size_t table_keep_resident;
  // Otherwise a stack keeps every page that a guest ever reached.
  bool resets_stacks;
  size_t stack_keep_resident;
};

// What one instance of a component starts with.
struct Resources {
  uint32_t memories;
  uint32_t tables;
  uint64_t largest_memory_pages;
  uint64_t largest_table_elements;
};

struct Function {
  // Empty at the top level.
  Text interface;
  Text name;
  size_t parameters;
};

// The names are a function's. The interface is empty at the top level.
struct EntrySpec {
  EntryKind kind;
  Text interface;
  Text name;
};

struct Variable {
  Text name;
  Text value;
};

// The bridge takes over `fd`.
struct OpenFile {
  int fd;
  bool is_folder;
  bool readable;
  bool writable;
  // It is in a read-only preopen.
  bool read_only;
};

// The bridge never closes a preopen.
struct Preopen {
  Text name;
  OpenFile folder;
};

// Something of one side that the other only holds and hands back, from any thread. A table's object lives until the
// process ends.
using Object = void*;

// An errno, or zero.
using Errno = int;

struct Path {
  int folder;
  Text text;
  // Whether to follow a link at its end.
  bool follow;
};

struct OpenRequest {
  bool create;
  bool directory;
  bool exclusive;
  bool truncate;
  bool read;
  bool write;
  bool sync;
};

struct NewTime {
  TimeChange change;
  int64_t seconds;
  uint32_t nanoseconds;
};

struct FileTable {
  Object object;
  // Calls go to other threads, so that a slow file holds up only its guest.
  bool waits_elsewhere;
  Errno (*open)(Object, Path, OpenRequest, OpenFile*);
  // Opens what can only be asked for its status.
  Errno (*inspect)(Object, Path, OpenFile*);
  Errno (*make_folder)(Object, Path);
  Errno (*remove_folder)(Object, Path);
  Errno (*remove_file)(Object, Path);
  Errno (*rename)(Object, Path from, Path to);
  Errno (*link)(Object, Path from, Path to);
  Errno (*symlink)(Object, Text target, Path);
  Errno (*read_link)(Object, Path, Sink<Text> target);
  Errno (*set_times_at)(Object, Path, NewTime accessed, NewTime modified);
  Errno (*set_times)(Object, int, bool read_only, NewTime accessed, NewTime modified);
  // The guest has asked for its working directory.
  void (*take_paths_literally)(Object);
};

// IPv6, or IPv4 mapped into it.
struct Address {
  uint8_t octets[16];
};

struct NetworkTable {
  Object object;
  bool enabled;
  // Wasmtime's own lookup then finds nothing.
  bool restricted;
  // Otherwise the pids limit leaves none for lookups, and they hold up the thread that asks.
  bool has_spare_thread;
  // It may block, unless the name is an address or the network is not enabled.
  LookupStatus (*look_up)(Object, Text name, Sink<Address>);
  // `name` is empty for a socket, which knows only the address.
  bool (*may_connect)(Object, Text name, Address, uint16_t port);
};

struct Permit {
  Way way;
  uint32_t handler;
};

// With a null object everything is left to the network policy.
struct PermitTable {
  Object object;
  // An address has no brackets.
  Permit (*call)(Object, bool secure, Text host, uint16_t port);
  bool (*socket)(Object, SocketUse, Address, uint16_t port);
};

// How much of an outgoing body may wait for its reader.
struct BodyBuffers {
  size_t p2_chunks;
  size_t p2_chunk_size;
  size_t p3_chunk_size;
};

using Milliseconds = uint64_t;

struct StoreLimits {
  // For one request, with its wait for the store and for a connection.
  Milliseconds timeout;
  // A request or a reply of up to this size needs no grant of memory.
  size_t allowance;
  // How many times over the host may hold a larger one.
  size_t copies;
  // Otherwise a local store holds up the thread that asks.
  bool waits_elsewhere;
};

struct Performed {
  StoreProgress progress;
  int64_t number;
};

struct StoreRequest {
  StoreOperation operation;
  Slice<Text> keys;
  Slice<Text> values;
  int64_t number;
  // How many bytes the reply's items may hold.
  uint64_t room;
};

struct StoreItem {
  bool is_present;
  Text bytes;
};

struct StoreTable {
  Object object;
  StoreLimits limits;
  // Gives a store's place in `StoresSpec`.
  StoreLookup (*find)(Object, Text name, uint32_t *place);
  // For a local store.
  Performed (*perform)(Object store, const StoreRequest*, bool may_wait, Sink<StoreItem>);
  // The words of the Redis command whose reply, once flattened, is the request's. None if there is nothing to do.
  void (*command)(const StoreRequest*, Sink<Text>);
  // For a failure that is not the guest's doing.
  void (*report)(Object store, Text cause);
};

struct RedisServer {
  Text host;
  uint16_t port;
  bool secure;
  // Each is empty for none.
  Text user;
  Text password;
  uint32_t database;
};

struct StoreSpec {
  Object object;
  // Its host is empty for a local store.
  RedisServer redis;
};

// It holds only what the guest imports.
struct StoresSpec {
  StoreTable table;
  Object config;
  Slice<StoreSpec> stores;
};

// A line of wasi:logging, but for its message.
struct LogStart {
  bool to_stdout;
  Text prefix;
};

struct GuestSpec {
  Slice<Text> args;
  Slice<Variable> variables;
  // Empty for none.
  Text cwd;
  Slice<Preopen> preopens;
  FileTable files;
  NetworkTable network;
  PermitTable permits;
  const Client *client;
  // In bytes, for each of its memories. Zero is no limit.
  uint64_t largest_memory;
  BodyBuffers bodies;
  StoresSpec stores;
  void (*start_log)(uint8_t level, Text context, Sink<LogStart>);
  // It ends the process.
  void (*exit)(uint8_t code);
};

// For each that the guest does not set.
struct CallTimeouts {
  // With the lookup, the tunnel and TLS.
  Milliseconds connect;
  // From the last piece of the request that left.
  Milliseconds head;
  Milliseconds between_bytes;
};

struct ClientBuffers {
  // For each direction, and so the most for a response's head.
  uint32_t size;
  uint32_t stream_window;
  uint32_t connection_window;
};

struct ProxySpec {
  bool secure;
  Text host;
  uint16_t port;
  // `USER:PASSWORD`, or empty.
  Text credentials;
};

struct CallPlan {
  Route route;
  ProxySpec proxy;
  // Otherwise it is HTTP/1.1, or over TLS what the server chooses.
  bool clear_http2;
  bool asks_for_trailers;
  bool has_body;
};

struct OpenedCall {
  CallPlan plan;
  Object call;
};

// A header that is missing is empty.
struct CallSpec {
  bool secure;
  // An address has no brackets.
  Text host;
  uint16_t port;
  Text method;
  Text content_type;
  Text content_length;
  bool body_has_ended;
};

struct CallTable {
  Object object;
  OpenedCall (*open)(Object, const CallSpec*);
  bool (*may_try_again)(Object call, bool sent);
  void (*close)(Object call);
};

// Calls are serialised. The sinks receive the connections to close.
struct PoolTable {
  Object object;
  // Zero for none.
  uint64_t (*take)(Object, Object call);
  uint64_t (*add)(Object, Object call, Address peer, bool multiplexed);
  void (*release)(Object, uint64_t id, bool reusable, Sink<uint64_t>);
  void (*limit_streams)(Object, uint64_t id, size_t streams, Sink<uint64_t>);
  Milliseconds (*expire)(Object, uint64_t id, Sink<uint64_t>);
};

// PEM.
struct Identity {
  Text chain;
  Text key;
};

struct TlsTable {
  Object authorities;
  // PEM files' contents, to trust beside the built-in roots. It is asked once, at the first HTTPS request.
  void (*read_authorities)(Object authorities, Sink<Text>);
  Object identity;
  // It is asked whenever a server wants a certificate, and gives one or none.
  void (*read_identity)(Object identity, Sink<Identity>);
  void (*report_identity)(Object identity, Text cause);
};

struct ClientSpec {
  CallTimeouts timeouts;
  ClientBuffers buffers;
  CallTable calls;
  PoolTable pool;
  TlsTable tls;
};

struct ServerSettings {
  uint32_t threads;
  // For name lookups and files.
  uint32_t blocking_threads;
  uint32_t connections;
  // For each direction, or HTTP/2 stream. A request's head must fit.
  size_t connection_buffer;
  uint32_t http2_streams;
  // How many streams may be cancelled before the server has looked at them.
  uint32_t http2_cancels;
  uint32_t http2_stream_window;
  uint32_t http2_connection_window;
  Milliseconds request_timeout;
  Milliseconds drain_timeout;
  // For how long a body that nobody reads is taken from its client, and how long that client may pause.
  Milliseconds discard_timeout;
  Milliseconds discard_pause;
  // How long a guest may go on once its response has ended.
  Milliseconds afterwork;
  Milliseconds time_slice;
  // How many calls within the server may follow from one another.
  uint32_t deepest_chain;
};

struct Routing {
  // Zero if the request goes to `handler`.
  uint16_t status;
  uint32_t handler;
  Text body;
};

struct RoutedRequest {
  Text authority;
  Text path_and_query;
  Address client;
  uint16_t client_port;
  // How a guest's call came. For a client's request the way is the network.
  Permit permit;
};

struct RoutedHeader {
  // Its place among the router's names.
  uint32_t name;
  Text value;
};

// With a null object every request goes to the only handler.
struct RouterTable {
  Object object;
  // It puts the headers of its answer, or those that the request is to have instead of its own.
  Routing (*route)(Object, const RoutedRequest*, Sink<RoutedHeader>);
  Slice<Text> (*header_names)(Object);
};

// What a request is for.
struct Claim {
  // By its place among the server's.
  uint32_t handler;
  // Zero for a client's request, and otherwise one more than that of the request whose guest calls.
  uint32_t depth;
};

// An IPv6 address, or IPv4 mapped into it.
struct Peer {
  uint8_t octets[16];
};

// It may be called from any thread and under any lock, until its ticket has left.
struct Waker {
  Object object;
  void (*wake)(Object);
};

struct Answer {
  Verdict verdict;
  // If it is overloaded.
  Shortage shortage;
  // If a guest may resume, the time slice that must hold, or zero.
  Milliseconds wait;
};

struct Grant {
  Object account;
  // What `keep` was given, or null for a fresh instance.
  Object idle_instance;
  // Otherwise `grow` need not be asked.
  bool is_metered;
  // The most random bytes that it may ask for at once.
  uint64_t largest_random;
};

struct Sweep {
  // One to drop. If it is null, ask again when woken or after `wait`.
  Object idle_instance;
  Milliseconds wait;
};

// admission.h describes the functions.
struct AdmissionTable {
  Object object;
  Object (*enter)(Object, Claim, const Peer *probe, Waker);
  Answer (*admit)(Object, Object ticket, Grant*);
  Answer (*resume)(Object, Object ticket);
  void (*pause)(Object, Object ticket, bool preempted);
  Answer (*grow)(Object, Object ticket, uint64_t current, uint64_t bytes);
  Answer (*reserve)(Object, Object ticket, uint64_t bytes);
  uint64_t (*largest_copy)(Object);
  void (*abandon)(Object, Object ticket);
  void (*leave)(Object, Object ticket);
  bool (*keep)(Object, Object account, Object instance);
  void (*retire)(Object, Object account);
  Sweep (*sweep)(Object, Waker);
  Milliseconds (*tick)(Object);
  bool (*is_busy)(Object);
};

// The table of Handlers.
struct CodeTable {
  Object object;
  // Gives a handler that was unloaded its code again, or puts the cause of its failure.
  void (*reload)(Object, uint32_t handler, Sink<Text>);
};

// The table of ChangeOver. Its object is null if there is none to make.
struct ChangeOverTable {
  Object object;
  // Tells whether more steps are due.
  bool (*step)(Object);
  // Between them, while the server is idle.
  Milliseconds interval;
};

struct Patience {
  bool expired;
  // It has requests in flight.
  bool busy;
  bool http2;
  // Its guest leaves a body unread, behind which the client's end may be waiting.
  bool reads_ahead;
  // When to ask again.
  Milliseconds wait;
};

struct ClockTable {
  Object object;
  Object (*open)(Object);
  void (*note)(Object clock, ConnectionEvent);
  void (*receive)(Object clock, Text bytes);
  bool (*hold_ahead)(Object clock, size_t bytes);
  Patience (*check)(Object clock, bool closing);
  void (*close)(Object clock);
};

struct Failure {
  uint64_t request;
  Text method;
  // Without the query, which may hold secrets.
  Text path;
  Text cause;
  // It may be empty.
  Text backtrace;
};

// The table of RequestLog.
struct LogTable {
  Object object;
  void (*failure)(Object, const Failure*);
  void (*trouble)(Object, Trouble, Text method, Text path);
};

// The table of OutputBuffer.
struct OutputTable {
  Object object;
  Errno (*write)(Object, Text);
  bool (*has_room)(Object);
  bool (*flush)(Object);
};

struct RequestHead {
  Text method;
  bool has_body;
  Object headers;
  // Finds the first header of a lowercase name.
  bool (*find)(Object headers, Text name, Text *value);
};

struct ServerSpec {
  ServerSettings settings;
  RouterTable router;
  // For spans.
  const Client *client;
  AdmissionTable admission;
  CodeTable code;
  ChangeOverTable change_over;
  ClockTable clocks;
  LogTable log;
  OutputTable output;
  OutputTable errors;
  bool (*is_probe)(const RequestHead*);
};

struct DatabaseLimits {
  // For a place in the pool.
  Milliseconds wait;
  // With the lookup, TLS and the login.
  Milliseconds connect;
  // For what the host sends of its own accord: a check, a reset or a cancellation.
  Milliseconds upkeep;
  // The bytes that an instance may hold without asking, and the step in which it asks for more.
  size_t allowance;
  // Of a command, a reply or a result.
  size_t largest;
};

struct SessionOrder {
  SessionStep step;
  uint64_t session;
  // Who gets the session, unless it is to be closed.
  uint64_t asker;
};

// session_pool.h describes the functions. Calls are serialised.
struct SessionPoolTable {
  Object object;
  void (*ask)(Object, uint64_t asker, Object owner, Text address, Text authorities, Sink<SessionOrder>);
  void (*withdraw)(Object, uint64_t asker);
  void (*keep)(Object, uint64_t session, size_t buffers, Sink<SessionOrder>);
  void (*forget)(Object, uint64_t session, Sink<SessionOrder>);
  // Zero if none is idle.
  Milliseconds (*expire)(Object, Sink<SessionOrder>);
};

// One component's. The pools are the same for all.
struct DatabaseTable {
  Object component;
  DatabaseLimits limits;
  SessionPoolTable redis_pool;
  SessionPoolTable postgres_pool;
  // Gives nothing if the address is malformed or not allowed.
  void (*find_redis)(Object component, Text address, Sink<RedisServer>);
  Residue (*redis_residue)(Text command);
  bool (*allows_postgres)(Object component, Text host, uint16_t port);
};

struct SqlOutcome {
  SqlProgress progress;
  Milliseconds pause;
  int64_t last_insert_rowid;
  uint64_t changes;
  // The part of the room that the session still takes.
  size_t held;
};

struct SqlValue {
  SqlKind kind;
  int64_t integer;
  double real;
  Text bytes;
};

// The request's side of a statement that runs on another thread.
struct SqlSupervisor {
  Object object;
  bool (*is_wanted)(Object);
  // Whether it has one of the places for long queries now. It does not wait.
  bool (*may_run_long)(Object);
  // Whether the statement has this much room in all now. It waits for the request's thread.
  bool (*reserve)(Object, size_t bytes);
};

struct SqlCall {
  Text text;
  Slice<SqlValue> parameters;
  // The memory that has been granted for the session and the rows.
  size_t room;
  // How often it has been answered `Locked`.
  uint32_t lockouts;
  // Null on the guest's own thread, where nothing may wait.
  const SqlSupervisor *supervisor;
  Sink<Text> columns;
  // Row by row.
  Sink<SqlValue> cells;
  Sink<Text> cause;
};

struct SqlTable {
  Object object;
  // For one instance.
  size_t most_sessions;
  // For the whole process.
  size_t most_long_queries;
  // A session, or null if the component may not use the database. It does not wait.
  Object (*open)(Object, Text label);
  SqlOutcome (*execute)(Object session, const SqlCall*);
  void (*close)(Object session);
};

struct UnbuiltInterface {
  Text name;
  bool is_async;
  // Empty for none. A guest never gets one.
  Text resource;
  Slice<Text> functions;
  // A case of the functions' error, which holds `message`.
  Text error;
  Text message;
};

// One component's variables.
struct VariableTable {
  Object object;
  // Gives the value, or why there is none.
  VariableLookup (*get)(Object, Text name, Sink<Text>);
};

// What is missing is empty.
struct WatchedHead {
  bool outgoing;
  // For an outgoing call, the request that makes it. It may be null.
  Object parent;
  uint64_t number;
  // IPv4 is mapped into IPv6.
  uint8_t client[16];
  Text method;
  Text scheme;
  Text authority;
  // Without the query, which may hold secrets.
  Text path;
  Text version;
  Text user_agent;
  Text traceparent;
  Text tracestate;
};

struct HeaderField {
  Text name;
  Text value;
};

struct WatchedEnd {
  // Zero if there was no response.
  uint16_t status;
  uint64_t body_bytes;
  // It starts with the name of its kind. Empty for none.
  Text error;
};

// What to do when no batch is due.
struct SpanPause {
  bool finished;
  Milliseconds wait;
};

// A POST to the collector.
struct SpanBatch {
  Text url;
  Slice<HeaderField> headers;
  Text body;
  Milliseconds timeout;
  size_t longest_answer;
};

struct SpanReceipt {
  // As in WatchedEnd. If there is one, the rest is empty.
  Text error;
  uint16_t status;
  Text retry_after;
  Text grpc_status;
  Text grpc_message;
};

struct TelemetryTable {
  Object object;
  // It puts the headers that the request is to have instead of its own.
  Object (*begin)(Object, const WatchedHead*, Sink<HeaderField>);
  void (*note)(Object, Object watched, Mishap);
  // Says whether a batch of spans has become due.
  bool (*end)(Object, Object watched, const WatchedEnd*);
  void (*release)(Object watched);
  // The rest may be called only if this is set.
  bool traces;
  // It puts one batch or none.
  SpanPause (*next_batch)(Object, Sink<SpanBatch>);
  void (*batch_sent)(Object, const SpanReceipt*);
  // Makes all spans due, and says how long to wait for them.
  Milliseconds (*hurry)(Object);
};

extern "C" {

// The pages that the largest memory of any of its modules starts with. It may say anything of an invalid component.
uint64_t wherry_largest_memory(Slice<uint8_t> component);

// Lists them in order. It returns false for a module that is malformed.
bool wherry_find_bulk_instructions(Slice<uint8_t> module, ModuleCounts *counts, Sink<BulkInstruction> found);

// An error is a trap.
Status wherry_run(const LinkedComponent *linked, int32_t *exit_code);

// The result has the first input's `exports`.
Status wherry_compose(Slice<Input> inputs, Slice<Wire> wires, Slice<Text> exports, wasm_byte_vec_t *composed);

// Keeps a guest's DWARF in its compiled code, so that backtraces show files and lines.
void wherry_keep_source_lines(wasm_config_t *config);

// Only native profilers read them. Backtraces have the guest's own names.
void wherry_omit_symbols(wasm_config_t *config);

// Leaves of the reference types proposal only its encoding of `call_indirect`, which LLVM emits by default.
void wherry_refuse_references(wasm_config_t *config);

// A memory's initial image may be this large even if it is mostly zeros. Beyond that, each instance copies the data.
void wherry_allow_sparse_images(wasm_config_t *config, uint64_t bytes);

// Without a compiler an engine is quicker to create, and loads only Cranelift's code.
void wherry_omit_compiler(wasm_config_t *config);

// Unlike wasm_engine_new_with_config, it does not abort on failure. `pool` may be null.
Status wherry_engine_new(wasm_config_t *config, const Pool *pool, wasm_engine_t **engine);

// Opens /proc/self/pagemap for good, and tells whether pools can use it to find the pages that an instance wrote.
bool wherry_open_pagemap();

// Maps compiled code, with no need for a path. `fd` stays the caller's.
Status wherry_load_module(const wasm_engine_t *engine, int fd, wasmtime_module **module);

// Checks a module or a component against the engine's proposals, and stops at the first fault.
Status wherry_validate(const wasm_engine_t *engine, Slice<uint8_t> wasm);

// How many memories its modules define. It may say anything of an invalid guest.
uint64_t wherry_count_memories(Slice<uint8_t> wasm);

// What `serialize` would copy. It lives as long as the component.
void wherry_component_image_range(const wasmtime_component_t *component, const uint8_t **start, const uint8_t **end);

// Whether it needs the component model's async features. It may say either of an invalid component.
bool wherry_uses_concurrency(Slice<uint8_t> component);

Resources wherry_resources(const wasmtime_component_t *component);

// The functions that it exports, by themselves or in an interface.
void wherry_list_functions(const wasmtime_component_t *component, Sink<Function> functions);

void wherry_list_imports(const wasmtime_component_t *component, Sink<Text> names);

// Runs no guest code.
Status wherry_link(const wasmtime_component_t *component,
                   Slice<Interface> interfaces,
                   Slice<const Extension*> extensions,
                   const EntrySpec *entry,
                   const GuestSpec *guest,
                   const LinkedComponent **linked);

// From now on, new instances are of `component`. Any thread may call it.
Status wherry_replace_code(const LinkedComponent *linked, const wasmtime_component_t *component);

// Frees the code that was replaced unless it still has instances, and with an engine's last code its pool. Tells whether
// it is gone.
bool wherry_release_replaced_code(const LinkedComponent *linked);

// It must have no instances. `wherry_replace_code` gives it code again.
void wherry_unload_code(const LinkedComponent *linked);

// All of a container's components share it, until the process ends.
const Client *wherry_new_client(const NetworkTable *network, const ClientSpec *spec);

uint64_t wherry_kept_memory();

// Releases pages until no more than `leave` bytes are kept, or `most_slots` of a pool are in use. The newest engine's
// pages are the last to go, since an older one may have only code that has been replaced.
Status wherry_release_kept_memory(uint64_t leave, uint32_t most_slots);

// Takes over `socket`, which listens and does not block, and serves the handlers on it. Once `termination` is readable,
// it finishes the requests in flight and returns.
Status wherry_serve(Slice<const LinkedComponent*> handlers, const ServerSpec *spec, int socket, int termination);

const Extension *wherry_spin_database(DatabaseInterface interface, Text name, const DatabaseTable *table);

// `most_bytes` bounds a list of keys.
const Extension *wherry_spin_key_value(Text interface, bool is_async, size_t most_bytes);

const Extension *wherry_spin_sqlite(Text interface, bool has_async, SqlTable table);

const Extension *wherry_spin_unbuilt(const UnbuiltInterface *interface);

const Extension *wherry_spin_variables(Text interface, bool is_async, VariableTable table);

Status wherry_spin_wrap_module(Slice<uint8_t> module, wasm_byte_vec_t *component);

// Only the first call counts.
void wherry_install_telemetry(const TelemetryTable *table);

}  // extern "C"

}  // namespace wherry::bridge
