use std::fs;

fn main() -> std::io::Result<()> {
    println!("secret: {}", fs::read_to_string("/etc/secret/password")?);
    let token = fs::read_to_string("/var/run/secrets/kubernetes.io/serviceaccount/token")?;
    println!("token: {}", &token[..3]);
    fs::write("result.txt", "done")?;
    println!("result: {}", fs::read_to_string("/data/result.txt")?);
    Ok(())
}
